"""Opens a file as a relation of cells."""
