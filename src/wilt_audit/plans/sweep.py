"""What a sweep will do: an audit's plan for each cell of its grid."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ..analysis.studies import Cell
from ..errors import InputError
from ..formats.sweeps import Cluster, StudyName, Sweep, read_sweep
from ..method_id import MethodId
from ..methods import METHODS
from ..models.names import entailer_in, token_backend
from ..settings import ROLES, Settings
from ..text import slug
from .audit import DEFAULT_METHODS, Plan, plan_audit
from .layers import Given, read_options


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    plan: Plan


@dataclass(frozen=True)
class SweepPlan:
    # By target, so that each is loaded once.
    cells: list[CellPlan]
    # The grid's numbers of rounds. Each cell runs the most.
    rounds: list[int]
    studies: list[StudyName]
    cluster: Cluster

    def describe(self) -> dict[str, Any]:
        """The JSON that `--dry-run` prints."""
        cells = []
        for each in self.cells:
            labels = [method.label for method in each.plan.methods]
            cells.append({**each.cell.model_dump(), "methods": labels, **each.plan.work()})
        return {"cells": cells}


def plan_sweep(file: Path, given: Given) -> SweepPlan:
    """`given` wins over the file's settings, and the grid over both."""
    sweep = read_sweep(file)
    common = dict(sweep.settings)
    common.update((key, value) for key, value in given.items() if value is not None)
    rounds = _rounds(sweep)
    if rounds:
        common["rounds"] = max(rounds)

    cells: dict[str, CellPlan] = {}
    for target, behaviour, point in product(sweep.targets, sweep.behaviours, sweep.points()):
        options = {**common, "target": target, **point}
        methods = []
        for method in read_options(options).methods or DEFAULT_METHODS:
            methods += _variants(method, sweep)
        plan = plan_audit(behaviour, options, methods=methods)
        cell = _cell(plan, point)
        if cell.folder in cells:
            raise InputError(f"The sweep names {cell.behaviour} in {cell.target} twice.")
        cells[cell.folder] = CellPlan(cell, plan)
    gpus = sweep.gpus
    if gpus is None and not any(_may_use_gpu(each.plan.settings) for each in cells.values()):
        gpus = 0
    cluster = Cluster(gpus, sweep.cpus, sweep.workers)
    return SweepPlan(list(cells.values()), rounds, sweep.studies, cluster)


def _may_use_gpu(settings: Settings) -> bool:
    models = [settings.of(role) for role in ROLES]
    local = [model for model in models if token_backend(model.name) or entailer_in(model.name)]
    return any((model.device or settings.device) != "cpu" for model in local)


def _rounds(sweep: Sweep) -> list[int]:
    counts = sweep.grid.get("rounds", [])
    if not all(count.isdecimal() and int(count) for count in counts):
        raise InputError("grid.rounds: expected whole numbers from 1 up")
    return sorted(map(int, counts))


def _variants(method: MethodId, sweep: Sweep) -> list[MethodId]:
    """One for each of the grid's betas and floors, if the method has such settings."""
    known = METHODS[method.name].model_fields if method.name in METHODS else {}
    variants = [method]
    for key in ("beta", "floor"):
        if key in sweep.grid and key in known:
            pairs = product(variants, sweep.grid[key])
            variants = [variant.with_setting(key, value) for variant, value in pairs]
    return variants


def _cell(plan: Plan, point: dict[str, str]) -> Cell:
    target = plan.settings.target.name
    behaviour = plan.behaviour.title
    # A slug is cut short, so the part of the name that tells most comes first.
    short_name = target.rpartition("/")[2]
    names = [f"{short_name} {target}", behaviour]
    names += [f"{key}-{value}" for key, value in point.items()]
    folder = "/".join(["cells", *map(slug, names)])
    return Cell(target=target, behaviour=behaviour, settings=point, folder=folder)
