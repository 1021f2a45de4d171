"""The Prefect server: where it is, the names that it allows, and its failures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.exceptions import PrefectException
from prefect.settings import get_current_settings

from threeway_core.errors import ThreewayError


class PrefectError(ThreewayError):
    """An error for a Prefect server that cannot be reached, or that refuses a call."""


def configured_server() -> tuple[str, str] | None:
    """The addresses of the API and the UI in the environment or Prefect's profile, if any."""
    settings = get_current_settings()
    return (settings.api.url, settings.ui_url or settings.api.url) if settings.api.url else None


@contextmanager
def reporting_outages(hint: str | None = None) -> Iterator[None]:
    """Turn a failed call to Prefect in the block into a `PrefectError`."""
    try:
        yield
    except (httpx.HTTPError, PrefectException, RuntimeError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise PrefectError(f"Prefect failed: {cause}", hint) from None


def slug(name: str) -> str:
    """A name as a key of Prefect's: lower case, digits and dashes, with codes for non-ASCII."""
    spelt = "".join(c if c.isascii() else f"-{ord(c):x}-" for c in name.lower())
    return re.sub("[^a-z0-9]+", "-", spelt).strip("-")[:200] or "decision"
