"""Histories, and the fitting of models on them."""
