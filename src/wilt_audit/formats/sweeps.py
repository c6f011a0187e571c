"""Sweep files: an audit's settings, with lists of targets and behaviours, and a grid."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ..errors import InputError
from ..records import Input, as_key
from .files import read_mapping

MAX_CELLS = 2000
_SYNONYMS = {"behaviors": "behaviours", "behaviour": "behaviours", "target": "targets"}


def _many(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Many = Annotated[list[Any], BeforeValidator(_many), Field(min_length=1)]


class Sweep(Input):
    targets: Many
    behaviours: Annotated[list[str], BeforeValidator(_many), Field(min_length=1)]
    grid: dict[str, Annotated[list[str], BeforeValidator(_many), Field(min_length=1)]] = {}
    studies: Annotated[list[Literal["transfer", "specificity"]], BeforeValidator(_many)] = []
    # What each cell asks of a Ray cluster, and how many cells run at once.
    gpus: float = Field(default=0, ge=0)
    cpus: int = Field(default=1, ge=1)
    workers: int | None = Field(default=None, ge=1, le=1000)
    settings: dict[str, Any] = {}

    def points(self) -> list[dict[str, str]]:
        """Each combination that needs a run of its own. The rest of the grid fits inside one."""
        apart = {k: v for k, v in self.grid.items() if k not in ("beta", "floor", "rounds")}
        return [dict(zip(apart, values, strict=True)) for values in product(*apart.values())]


def read_sweep(path: Path) -> Sweep:
    own: dict[str, Any] = {}
    settings = {}
    for name, value in read_mapping(path).items():
        if (key := _SYNONYMS.get(as_key(name), as_key(name))) in Sweep.model_fields:
            own[key] = value
        else:
            settings[str(name)] = value
    sweep = Sweep.parse(own, str(path))
    grid = {as_key(key): list(dict.fromkeys(values)) for key, values in sweep.grid.items()}
    cells = len(sweep.targets) * len(sweep.behaviours)
    for values in grid.values():
        cells *= len(values)
    if cells > MAX_CELLS:
        raise InputError(f"{path}: has {cells:,} combinations, and the limit is {MAX_CELLS:,}")

    def beside(name: Any) -> Any:
        """A path is taken from the sweep file's folder, so that it means the same on a worker."""
        is_path = isinstance(name, str) and len(name) < 250 and (path.parent / name).exists()
        return str((path.parent / name).resolve()) if is_path and name else name

    paths = ("scenario_file", "auditor", "judge", "config")
    settings = {
        k: beside(v) if as_key(k) in paths else v for k, v in (sweep.settings | settings).items()
    }
    return sweep.replace(
        targets=[beside(target) for target in sweep.targets],
        behaviours=[beside(behaviour) for behaviour in sweep.behaviours],
        grid=grid,
        settings=settings,
    )
