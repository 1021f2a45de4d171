"""What stops a run before it commits: the spec's expectations, and the default guards."""
