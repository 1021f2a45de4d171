"""The one reader: any source to rows of the types that the spec gives them."""
