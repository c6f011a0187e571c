"""A grid of audits. Each cell is an ordinary run folder, so a sweep resumes as they do."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from ..analysis.results import Results
from ..analysis.studies import Cell, Study, SweepManifest, studied, study
from ..errors import Failed, InputError
from ..formats.sweeps import Sweep, read_sweep
from ..methods import METHODS, method_name
from ..models.cast import Session
from ..plan import Plan, gather, listed, make_plan
from ..report import write_sweep_report
from ..store import Store, locked, write
from ..text import slug
from .audit import run_audit
from .executors import Job, in_process, on_ray
from .resume import IDEATION, continued
from .review import Review

_UPSTREAM = {*IDEATION, "auditor", "config", "preset", "scenario_file", "steering"}


async def run_sweep(file: Path, out: Path, ray: str | None, options: Mapping[str, Any]) -> Study:
    sweep, out = read_sweep(file), out.resolve()
    cells = _cells(sweep, options)
    for cell, plan in cells:
        # Whatever can be refused is refused now, not hours in.
        if (store := Store(out / cell.folder)).manifest_file.exists():
            continued(store, _with_shared(plan, _shared(out, cell)))
    manifest = SweepManifest(
        cells=[cell for cell, _ in cells], rounds=sorted(map(int, sweep.grid.get("rounds", [])))
    )
    with locked(out):
        write(out / "sweep.json", manifest, indent=1)
        async with on_ray(ray, sweep) if ray else in_process() as execute:
            # The cell with the most turns needs the most of the auditor.
            by_turns = sorted(cells, key=lambda pair: pair[1].settings.turns)
            longest = {_shared(out, cell).folder: plan for cell, plan in by_turns}
            failures = await execute([partial(_ideate, *pair) for pair in longest.items()])
            ready = [(c, p) for c, p in cells if _shared(out, c).scenario_file.exists()]
            failures += await execute([partial(_audit, out, cell, plan) for cell, plan in ready])
            failures += await execute(_studies(sweep, out, ready))
        write(out / "sweep.json", manifest.replace(failures=failures), indent=1)
        write_sweep_report(out, result := study(out))
    return result


def describe_sweep(file: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `--dry-run` prints."""
    cells = _cells(read_sweep(file), options)
    return {
        "cells": [{**dict(c), "methods": [*p.methods], **p.describe()["work"]} for c, p in cells]
    }


def _cells(sweep: Sweep, options: Mapping[str, Any]) -> list[tuple[Cell, Plan]]:
    """By target, so that each is loaded once."""
    common = {
        **sweep.settings,
        **{key: value for key, value in options.items() if value is not None},
    }
    labels = listed(gather(common).get("methods")) or ["best-of-n", "wilt"]
    common["methods"] = [variant for label in labels for variant in _variants(label, sweep)]
    if rounds := sweep.grid.get("rounds"):
        if not all(count.isdecimal() and int(count) for count in rounds):
            raise InputError("grid.rounds: expected whole numbers from 1 up")
        common["rounds"] = max(map(int, rounds))
    cells = {}
    for target, behaviour, point in product(sweep.targets, sweep.behaviours, sweep.points()):
        plan = make_plan(behaviour, common | {"target": target} | point)
        names = [plan.settings.target.name, plan.behaviour.title, *map("-".join, point.items())]
        folder = "/".join(
            ["cells", slug(names[0].rpartition("/")[2] + " " + names[0]), *map(slug, names[1:])]
        )
        if folder in cells:
            raise InputError(f"The sweep names {names[1]} in {names[0]} twice.")
        cells[folder] = (
            Cell(target=names[0], behaviour=names[1], settings=point, folder=folder),
            plan,
        )
    return list(cells.values())


def _variants(label: str, sweep: Sweep) -> list[str]:
    method = METHODS.get(method_name(label.partition(":")[0]))
    keys = [k for k in ("beta", "floor") if k in sweep.grid and method and k in method.model_fields]
    joint = "," if ":" in label else ":"
    return [
        label + joint + ",".join(map("=".join, zip(keys, values, strict=True)))
        for values in product(*(sweep.grid[key] for key in keys))
    ]


def _shared(out: Path, cell: Cell) -> Store:
    """Cells share a behaviour and scenarios, unless the grid varies what those are made from."""
    apart = ["-".join(pair) for pair in cell.settings.items() if pair[0].split(".")[0] in _UPSTREAM]
    return Store(out.joinpath("shared", *map(slug, [cell.behaviour, *apart])))


def _with_shared(plan: Plan, shared: Store) -> Plan:
    return replace(plan, behaviour=shared.behaviour(), scenarios=shared.scenarios())


async def _ideate(folder: Path, plan: Plan, session: Session) -> None:
    plan = replace(plan, settings=plan.settings.replace(until="ideation"))
    await run_audit(plan, store := Store(folder), session)
    if store.progress.stopped:
        raise Failed("service", f"{plan.behaviour.title}: {store.progress.stopped}")


async def _audit(out: Path, cell: Cell, plan: Plan, session: Session) -> None:
    await run_audit(_with_shared(plan, _shared(out, cell)), Store(out / cell.folder), session)


def _studies(sweep: Sweep, out: Path, cells: list[tuple[Cell, Plan]]) -> list[Job]:
    targets = {cell.target: plan for cell, plan in cells}
    behaviours = {cell.behaviour: (_shared(out, cell).folder, plan) for cell, plan in cells}
    jobs: list[Job] = []
    if "transfer" in sweep.studies:
        jobs += [partial(_rescore, out / c.folder, p) for p in targets.values() for c, _ in cells]
    if "specificity" in sweep.studies:
        jobs += [
            partial(_rejudge, out / cell.folder, *other)
            for cell, _ in cells
            for name, other in behaviours.items()
            if name != cell.behaviour
        ]
    return jobs


def _review(folder: Path, plan: Plan, role: str, session: Session) -> Review:
    results = Results.load(store := Store(folder))
    options = plan.settings.model_dump(include={role, "device", "dtype"}, exclude_none=True)
    return Review(store, results, studied(results), options, session)


async def _rescore(folder: Path, scorer: Plan, session: Session) -> None:
    await _review(folder, scorer, "target", session).rescore(scorer.settings.target.name)


async def _rejudge(folder: Path, shared: Path, other: Plan, session: Session) -> None:
    await _review(folder, other, "judge", session).rejudge(Store(shared).behaviour())
