"""A spec's outputs: their rows, whose they are, and their delivery."""

from threeway.outputs.delivery import Delivery, claim, commit, publish, seal

__all__ = ["Delivery", "claim", "commit", "publish", "seal"]
