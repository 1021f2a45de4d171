"""Compiles a policy and its models to the one SQL plan."""
