"""Judges a spec on past cases that it was not fitted on."""
