"""Scorecards: bins for each attribute, and points that add up."""
