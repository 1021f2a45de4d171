"""The parts of a policy that are only data."""
