"""Where rows live: files, tables and frames."""
