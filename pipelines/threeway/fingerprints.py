"""Hashes that tell whether work has been done before."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from datetime import timedelta

from pydantic import BaseModel

from threeway.version import VERSION
from threeway_core.model.kinds import Added


def fingerprint(*parts: object) -> str:
    """A SHA-256 of values. No name from the code goes into it, so a rename changes none."""
    text = json.dumps([VERSION, parts], default=_values_of)
    return hashlib.sha256(text.encode()).hexdigest()


def _values_of(part: object) -> object:
    if isinstance(part, BaseModel):
        return [
            getattr(part, "keyword", None),
            [value for name, value in part if not _is_unused_addition(part, name)],
            [*(part.model_extra or ())],
        ]
    if is_dataclass(part):
        return [getattr(part, field.name) for field in fields(part)]
    if isinstance(part, timedelta):
        return str(part)
    if isinstance(part, set | frozenset):
        return sorted(map(fingerprint, part))
    raise TypeError(f"{type(part).__name__} has no fingerprint")


def _is_unused_addition(part: BaseModel, name: str) -> bool:
    field = type(part).model_fields.get(name)
    return field is not None and Added() in field.metadata and getattr(part, name) == field.default
