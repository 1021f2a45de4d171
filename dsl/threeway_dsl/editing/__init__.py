"""What an editor asks of a spec that is being written. It knows no protocol and no data."""
