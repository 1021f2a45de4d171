"""What `monitor` and the report say of a live decision: shares, drift and performance."""
