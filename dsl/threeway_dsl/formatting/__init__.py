"""Back to text: the formatter, and expressions as a spec writes them."""
