"""The version of this program, which each run records."""

VERSION = "0.2.0"
