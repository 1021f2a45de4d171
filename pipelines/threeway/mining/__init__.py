"""The parts of `mine`: what was asked, the table that it is asked of, and the answers."""
