"""The desk's log. It holds no address of a page, no secret, and no error's text."""

import traceback

from threeway.printing import stderr_logger
from threeway_core.errors import ThreewayError

log = stderr_logger("threeway.desk", "%(asctime)s %(message)s")


def as_told(error: Exception) -> ThreewayError:
    """What a page may say of an error, without the frames and values that it holds on to."""
    if isinstance(error, ThreewayError):
        return ThreewayError(error.message, error.hint)
    return ThreewayError("the desk met a fault of its own", "its log says where")


def failure(what: str, error: Exception) -> None:
    """Log an error's kind and, for a fault of ours, its place. Its text may quote a cell."""
    if isinstance(error, ThreewayError):
        log.error("%s: %s; the desk's pages say why", what, type(error).__name__)
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s: %s\n%s", what, type(error).__name__, frames.rstrip())
