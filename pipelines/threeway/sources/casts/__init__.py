"""SQL that turns a cell into a value of the spec's type."""
