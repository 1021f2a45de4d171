"""Databases that ADBC reaches: their addresses, their dialects, and the tables of outputs."""
