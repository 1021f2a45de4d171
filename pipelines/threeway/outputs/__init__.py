"""A spec's outputs: their rows, whose they are, and their delivery."""

from threeway.outputs.delivery import Delivery, check_destinations, claim, commit, publish, seal

__all__ = ["Delivery", "check_destinations", "claim", "commit", "publish", "seal"]
