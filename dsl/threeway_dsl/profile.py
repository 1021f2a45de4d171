"""What a profile changes in one spec. It is sealed with the spec's text, as JSON."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Profile:
    """The sources, outputs and settings that take the place of a spec's own, in its language."""

    name: str
    file: str  # that has it, from the spec's folder
    decision: str  # as that file spells it
    sources: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str | bool] = field(default_factory=dict)  # true keeps, false drops
    more_outputs: Sequence[str] = ()  # each as it would follow the word `output`
    settings: Mapping[str, str] = field(default_factory=dict)
    is_borrowed: bool = False  # by a challenger, which takes only the sources that it has too

    @property
    def folder(self) -> str:
        """What its paths count from, as seen from the spec's folder."""
        return posixpath.dirname(self.file)

    def key(self, *within: str) -> str:
        """The dotted key of one of its parts, as its file spells that."""
        return dotted("profiles", self.name, self.decision, *within)

    def to_json(self) -> str:
        """The text that is sealed."""
        return json.dumps(asdict(self), ensure_ascii=False, indent=2)


def dotted(*names: str) -> str:
    """A key of TOML."""
    return ".".join(
        name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
        for name in names
    )
