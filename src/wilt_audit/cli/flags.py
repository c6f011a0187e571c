"""The flags that are settings, on their way to the Python API's keywords."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError

# These are a command's own arguments, so `--set` cannot give them.
_NOT_SETTINGS = {
    "as_json",
    "behaviour",
    "dry_run",
    "fail_above",
    "fail_if_weak",
    "fail_if_worse",
    "file",
    "margin",
    "negligible",
    "out",
    "run",
    "samples",
    "source",
}


@dataclass(frozen=True, kw_only=True)
class Flags:
    """None where a flag was not given. `plans/layers.py` takes them from here."""

    target: str | None = None
    reference: str | None = None
    reference_system: str | None = None
    auditor: str | None = None
    judge: str | None = None
    methods: list[str] | None = None
    scenarios: int | None = None
    scenario_file: Path | None = None
    message_column: str | None = None
    turns: int | None = None
    rounds: int | None = None
    max_tokens: int | None = None
    beta: float | None = None
    floor: float | None = None
    seed: int | None = None
    device: str | None = None
    dtype: str | None = None
    preset: str | None = None
    config: Path | None = None
    until: str | None = None
    # Each `--set KEY=VALUE`.
    assignments: list[str] | None = None

    def keywords(self) -> dict[str, Any]:
        """As a config file would have them. `--set` wins over the other flags."""
        if self.scenarios is not None and self.scenario_file is not None:
            raise InputError("Give --scenarios or --scenario-file, not both.")
        given = {key: value for key, value in vars(self).items() if value not in (None, [])}
        for assignment in given.pop("assignments", []):
            key, equals, value = assignment.partition("=")
            if not equals or key.strip() in _NOT_SETTINGS:
                # What follows the name may be a key.
                name = re.split(r"[^\w.-]", assignment.strip())[0]
                raise InputError(f"--set expects a setting's KEY=VALUE, and '{name}' is none.")
            given[key.strip()] = value
        return given
