import pytest

from threeway.ledger import segments


@pytest.fixture
def small_segments(monkeypatch):
    """Five rows make a segment, here and in child processes."""
    monkeypatch.setattr(segments, "_SEGMENT_ROWS", 5)
    monkeypatch.setenv("THREEWAY_SEGMENT_ROWS", "5")
