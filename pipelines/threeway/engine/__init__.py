"""A run: its steps, from taking in the sources to its summary."""
