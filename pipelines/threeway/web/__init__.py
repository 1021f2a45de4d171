"""The review desk: the pages in which people work through a queue, and who may see them."""
