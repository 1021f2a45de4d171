"""A syntax tree to a `Policy`, with names resolved and types inferred."""
