"""What helps to write a spec: its tests, its columns, and a first draft."""
