"""Where rows live. Each kind of location has a `Connector`, listed in `registry.CONNECTORS`."""
