"""A second, plain implementation of the language and the lifecycle, one row at a time.

It shares no code with the product, and does its arithmetic in exact fractions, as on paper.
"""
