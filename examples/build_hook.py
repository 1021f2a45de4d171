"""Puts in the wheel the examples, less what git ignores in them, and the manual, for `lsp`.

Hatchling's own `force-include` would take in the ledgers that running one leaves, and would hide
the package in an editable install.
"""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ExamplesHook(BuildHookInterface):
    def initialize(self, version, build_data):
        shipped = ("examples/*/**/*", "docs/*.md") if version == "standard" else ()
        for path in (path for pattern in shipped for path in Path(self.root).glob(pattern)):
            name = path.relative_to(self.root).as_posix()
            if path.is_file() and not self.build_config.path_is_excluded(name):
                build_data["force_include"][str(path)] = f"threeway/{name}"
