"""`threeway lsp`: the Language Server Protocol over `threeway_dsl.editing`, and specs' data."""
