"""One function for each command. `pipelines` exports them."""
