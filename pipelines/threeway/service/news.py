"""The service's log: the logger `threeway.serve`, which writes to standard error."""

from threeway.printing import stderr_logger


def tell(message: str) -> None:
    """Log one message of the service, after the time."""
    stderr_logger("threeway.serve", "%(asctime)s %(message)s").info(message)
