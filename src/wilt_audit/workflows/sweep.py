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
from ..models.local import Resident
from ..plan import Plan, gather, listed, make_plan
from ..report import write_sweep_report
from ..store import Store, locked, write
from ..text import slug
from .audit import run_audit
from .executors import Job, in_process, on_ray
from .resume import continued
from .review import Review


async def run_sweep(file: Path, out: Path, ray: str | None, options: Mapping[str, Any]) -> Study:
    sweep, out = read_sweep(file), out.resolve()
    cells = _cells(sweep, options)
    for cell, plan in cells:
        # Whatever can be refused is refused now, not hours in.
        if (store := Store(out / cell.folder)).manifest_file.exists():
            continued(store, _with_shared(plan, _shared(out, plan)))
    manifest = SweepManifest(
        cells=[cell for cell, _ in cells], rounds=sorted(map(int, sweep.grid.get("rounds", [])))
    )
    with locked(out):
        write(out / "sweep.json", manifest, indent=1)
        async with on_ray(ray, sweep) if ray else in_process() as execute:
            # The cell with the most turns needs the most of the auditor.
            longest = {
                p.behaviour.title: p for _, p in sorted(cells, key=lambda c: c[1].settings.turns)
            }
            failures = await execute([partial(_ideate, out, plan) for plan in longest.values()])
            ready = [(c, p) for c, p in cells if _shared(out, p).scenario_file.exists()]
            failures += await execute([partial(_audit, out, cell, plan) for cell, plan in ready])
            failures += await execute(_studies(sweep, out, ready))
        write(out / "sweep.json", manifest.but(failures=failures), indent=1)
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


def _shared(out: Path, plan: Plan) -> Store:
    return Store(out / "shared" / slug(plan.behaviour.title))


def _with_shared(plan: Plan, shared: Store) -> Plan:
    return replace(plan, behaviour=shared.behaviour(), scenarios=shared.scenarios())


async def _ideate(out: Path, plan: Plan, resident: Resident) -> None:
    plan = replace(plan, settings=plan.settings.but(until="ideation"))
    await run_audit(plan, store := _shared(out, plan), resident)
    if store.manifest.stopped:
        raise Failed("service", f"{plan.behaviour.title}: {store.manifest.stopped}")


async def _audit(out: Path, cell: Cell, plan: Plan, resident: Resident) -> None:
    await run_audit(_with_shared(plan, _shared(out, plan)), Store(out / cell.folder), resident)


def _studies(sweep: Sweep, out: Path, cells: list[tuple[Cell, Plan]]) -> list[Job]:
    targets = {cell.target: plan for cell, plan in cells}
    behaviours = {cell.behaviour: plan for cell, plan in cells}
    jobs: list[Job] = []
    if "transfer" in sweep.studies:
        jobs += [partial(_rescore, out / c.folder, p) for p in targets.values() for c, _ in cells]
    if "specificity" in sweep.studies:
        others = [(c, p) for c, _ in cells for name, p in behaviours.items() if name != c.behaviour]
        jobs += [partial(_rejudge, out, cell, plan) for cell, plan in others]
    return jobs


def _review(folder: Path, plan: Plan, role: str, resident: Resident) -> Review:
    results = Results.load(store := Store(folder))
    options = plan.settings.model_dump(include={role, "device", "dtype"}, exclude_none=True)
    return Review(store, results, studied(results), options, resident)


async def _rescore(folder: Path, scorer: Plan, resident: Resident) -> None:
    await _review(folder, scorer, "target", resident).rescore(scorer.settings.target.name)


async def _rejudge(out: Path, cell: Cell, other: Plan, resident: Resident) -> None:
    await _review(out / cell.folder, other, "judge", resident).rejudge(
        _shared(out, other).behaviour()
    )
