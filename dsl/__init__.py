"""Text to `Policy`."""
