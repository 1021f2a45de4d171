"""Errors and warnings that need the whole policy."""
