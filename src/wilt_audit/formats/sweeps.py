"""Sweep files: an audit's settings, with lists of targets and behaviours, and a grid."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from ..core.validation import Input, as_key
from ..errors import InputError
from .files import read_mapping

MAX_CELLS = 2000
_SYNONYMS = {"behaviors": "behaviours", "behaviour": "behaviours", "target": "targets"}
# Settings that may name a file or folder.
_PATHS = ("scenario_file", "real_messages", "tools", "auditor", "judge", "config")
_LONGEST_PATH = 250
# These parts of a grid fit inside one run, as variants of its methods or as its first rounds.
_WITHIN_A_RUN = ("beta", "floor", "rounds")


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


StudyName = Literal["transfer", "specificity"]
_Names = Annotated[list[str], BeforeValidator(_one_or_many), Field(min_length=1)]


class Cluster(NamedTuple):
    """What each cell asks of a Ray cluster, and how many cells run at once."""

    # None means one GPU, if the cluster has any.
    gpus: float | None
    cpus: int
    workers: int | None


class Sweep(Input):
    # Each is a name, or a model's settings.
    targets: Annotated[list[object], BeforeValidator(_one_or_many), Field(min_length=1)]
    behaviours: _Names
    grid: dict[str, _Names] = {}
    studies: Annotated[list[StudyName], BeforeValidator(_one_or_many)] = []
    gpus: float | None = Field(default=None, ge=0)
    cpus: int = Field(default=1, ge=1)
    workers: int | None = Field(default=None, ge=1, le=1000)
    # The audit settings, not yet validated.
    settings: dict[str, object] = {}

    def points(self) -> list[dict[str, str]]:
        """List each combination of the grid that needs a run of its own."""
        apart = {key: values for key, values in self.grid.items() if key not in _WITHIN_A_RUN}
        return [dict(zip(apart, values, strict=True)) for values in product(*apart.values())]


def read_sweep(path: Path) -> Sweep:
    """Read a sweep file. Its paths are made absolute, so that they mean the same on a worker."""
    own = {}
    others = {}
    for name, value in read_mapping(path).items():
        key = _SYNONYMS.get(as_key(name), as_key(name))
        if key in Sweep.model_fields:
            own[key] = value
        else:
            others[str(name)] = value
    sweep = Sweep.parse(own, str(path))

    grid = {as_key(key): list(dict.fromkeys(values)) for key, values in sweep.grid.items()}
    cells = len(sweep.targets) * len(sweep.behaviours) * math.prod(map(len, grid.values()))
    if cells > MAX_CELLS:
        raise InputError(f"{path}: has {cells:,} combinations, and the limit is {MAX_CELLS:,}")

    settings = sweep.settings | others
    for key, value in settings.items():
        if as_key(key) in _PATHS:
            settings[key] = _resolve_path(path, value)
    return sweep.replace(
        targets=[_resolve_path(path, target) for target in sweep.targets],
        behaviours=[_resolve_path(path, behaviour) for behaviour in sweep.behaviours],
        grid=grid,
        settings=settings,
    )


def _resolve_path(file: Path, name: object) -> object:
    """Return the full path if `name` exists in `file`'s folder, and otherwise `name` as it is."""
    if not isinstance(name, str) or not 0 < len(name) < _LONGEST_PATH:
        return name
    path = file.parent / name
    return str(path.resolve()) if path.exists() else name
