"""Running a policy."""
