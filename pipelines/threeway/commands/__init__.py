"""One thin function for each command, with no SQL in it. `threeway` exports them."""
