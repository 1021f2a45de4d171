"""The review queue, people's answers, and the runs that record them."""
