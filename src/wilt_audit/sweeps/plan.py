"""What a sweep will do: an audit's plan for each cell of its grid."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..audits.running import plan_audit
from ..core.method_id import MethodId
from ..core.model_settings import is_connection
from ..core.settings import FOR_IDEATION, ROLES, Settings
from ..core.text import digest, slug
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..formats.sweeps import Cluster, StudyName, Sweep, read_sweep
from ..methods import METHODS
from ..models.names import encoder_in, token_backend
from ..run.defaults import Stored, with_defaults
from ..run.forecast import Forecast, usage_as_json
from ..run.layers import Given, Layer, read_layer, read_options
from ..run.plan import Plan, default_methods, needs_tilt
from ..store.files import read
from ..store.run import Store
from .study import Cell, SweepManifest

# The settings that shape scenarios. Cells that differ in one of them share no scenarios.
_UPSTREAM = {*FOR_IDEATION, "auditor", "config", "preset", "scenario_file", "steering"}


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
        total = np.sum([Forecast(each.plan).total() for each in self.cells], axis=0)
        return {"cells": cells, "estimate": usage_as_json(total)}


def plan_sweep(file: Path, given: Given, out: Path | None = None) -> SweepPlan:
    """Plan each cell. `given` wins over the file's settings, and the grid over both."""
    sweep = read_sweep(file)
    common = read_options(sweep.settings).under(read_options(given))
    if not all(count.isdecimal() and int(count) for count in sweep.grid.get("rounds", [])):
        raise InputError("grid.rounds: expected whole numbers from 1 up")
    rounds = sorted(map(int, sweep.grid.get("rounds", [])))
    if rounds:
        common = common.under(read_layer({"rounds": max(rounds)}))

    manifest = read(out / "sweep.json", SweepManifest) if out else None
    cells: dict[str, CellPlan] = {}
    for target, behaviour, point in product(sweep.targets, sweep.behaviours, sweep.points()):
        options = common.under(read_options({"target": target, **point}))
        name = str(options.model("target").get("name"))
        subject = read_behaviour(behaviour).behaviour
        cell = _cell(name, subject.title, point)
        for old in manifest.cells if manifest else []:
            # A cell stays in the folder that it began in, however that was named.
            is_same = (old.target, old.behaviour) == (cell.target, cell.behaviour)
            if is_same and old.settings in (point, cell.settings):
                cell = cell.replace(folder=old.folder)
        if cell.folder in cells:
            raise InputError(f"The sweep names {cell.behaviour} in {cell.target} twice.")
        stored = _stored(out, cell, [each.cell for each in cells.values()]) if out else Stored()
        named = with_defaults(options, Layer(), None, {}).methods
        began_tilted = any(each.name == "wilt" for each in stored.methods)
        tilted = "beta" in sweep.grid or needs_tilt(options, subject) or began_tilted
        methods = []
        for method in named or default_methods(options.model("target"), tilted):
            methods += _variants(method, sweep)
        cells[cell.folder] = CellPlan(cell, plan_audit(behaviour, options, stored, methods=methods))
    gpus = sweep.gpus
    if gpus is None and not any(_may_use_gpu(each.plan.settings) for each in cells.values()):
        gpus = 0
    cluster = Cluster(gpus, sweep.cpus, sweep.workers)
    return SweepPlan(list(cells.values()), rounds, sweep.studies, cluster)


def _variants(method: MethodId, sweep: Sweep) -> list[MethodId]:
    """Make a variant of a method for each of the grid's betas and floors, if it has those."""
    known = METHODS[method.name].model_fields if method.name in METHODS else {}
    variants = [method]
    for key in ("beta", "floor"):
        if key in sweep.grid and key in known:
            pairs = product(variants, sweep.grid[key])
            variants = [variant.with_setting(key, value) for variant, value in pairs]
    return variants


def _cell(target: str, behaviour: str, point: dict[str, str]) -> Cell:
    # A cell's settings are stored and shown, so a connection stands as its digest.
    point = {key: digest(value) if is_connection(key) else value for key, value in point.items()}
    # A slug is cut short, so the part of the name that tells most comes first.
    short_name = target.rpartition("/")[2]
    names = [f"{short_name} {target}", behaviour]
    names += [f"{key}-{value}" for key, value in point.items()]
    folder = "/".join(["cells", *map(slug, names)])
    return Cell(target=target, behaviour=behaviour, settings=point, folder=folder)


def _stored(out: Path, cell: Cell, earlier: list[Cell]) -> Stored:
    """Find the settings that a cell goes on with: its own, or else those of an earlier cell."""
    own = Store(out / cell.folder)
    if not own.transcripts.is_empty():
        return Stored.of(own)
    for other in earlier:
        store = Store(out / other.folder)
        if other.behaviour == cell.behaviour and not store.transcripts.is_empty():
            return Stored.of(store, leaving_out=ROLES)
    return Stored.of(shared_store(out, cell))


def shared_store(out: Path, cell: Cell) -> Store:
    """Give the folder of the behaviour and scenarios that a cell shares with others.

    Cells share them unless the grid varies what they are made from.
    """
    folder = out / "shared" / slug(cell.behaviour)
    for key, value in cell.settings.items():
        if key.partition(".")[0] in _UPSTREAM:
            folder /= slug(f"{key}-{value}")
    return Store(folder)


def _may_use_gpu(settings: Settings) -> bool:
    models = [settings.of(role) for role in ROLES]
    local = [model for model in models if token_backend(model.name) or encoder_in(model.name)]
    return any((model.device or settings.device) != "cpu" for model in local)
