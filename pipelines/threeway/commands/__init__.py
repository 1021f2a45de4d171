"""One function for each command. `threeway` exports them."""
