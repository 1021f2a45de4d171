"""People's answers, and the runs that record them."""
