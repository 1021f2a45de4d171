"""Sums of decision trees: boosted here or imported, stored as JSON and compiled to SQL."""
