"""Puts the examples in the wheel, for `threeway example`, without what git ignores in them.

Hatchling's own `force-include` would take in the ledgers that running one leaves, and would hide
the package in an editable install.
"""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ExamplesHook(BuildHookInterface):
    def initialize(self, version, build_data):
        for path in Path(self.root).glob("examples/*/**/*") if version == "standard" else ():
            name = path.relative_to(self.root).as_posix()
            if path.is_file() and not self.build_config.path_is_excluded(name):
                build_data["force_include"][str(path)] = f"threeway/{name}"
