"""The specs that a service was given, of which a broken one must not keep the others waiting."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from threeway.printing import printable
from threeway.service.news import tell
from threeway.service.watch import SpecEdits
from threeway.specs import Settings, load_spec
from threeway_core.errors import ThreewayError
from threeway_dsl import Spec, SpecError


class Roster:
    """The sound and the broken specs of a service. Raises at the start if all are broken."""

    def __init__(
        self, paths: Sequence[Path], settings: Settings | None, profile: str | None = None
    ) -> None:
        self._settings, self._profile = settings, profile
        self._edits = {path: SpecEdits(path) for path in paths}
        self._broken: set[Path] = set()
        self.sound: list[Spec] = []
        errors = {}
        for path in paths:
            self._edits[path].has_news()  # from here on
            try:
                self.sound.append(load_spec(path, settings, profile))
            except SpecError as error:
                errors[path] = error
        if not self.sound:
            raise errors[paths[0]]
        for path, cause in errors.items():
            self.set_aside(path, cause)

    def set_aside(self, path: Path, cause: ThreewayError) -> None:
        """Log why a spec cannot be served, and leave it until it is edited."""
        tell(f"{path} is not served until it is mended:\n{printable(str(cause))}")
        self._broken.add(path)

    def mended(self) -> Iterator[Spec]:
        """The specs that were broken, have been edited, and now load."""
        for path in sorted(self._broken):
            if self._edits[path].has_news():
                self._broken.remove(path)
                try:
                    yield load_spec(path, self._settings, self._profile)
                except ThreewayError as error:
                    self.set_aside(path, error)
