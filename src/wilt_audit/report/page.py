"""Fills the report's templates."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from ..analysis import tables
from ..analysis.agreement import second_opinions
from ..analysis.results import Results
from ..analysis.studies import Study
from ..analysis.summary import Summary
from ..store import Store, writing
from .payload import entries

if TYPE_CHECKING:
    from ..analysis.plots import Plots

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["figure"] = tables.figure
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def write_report(
    store: Store, results: Results, summary: Summary, plots: Sequence[str] = ()
) -> Path:
    from ..analysis.plots import of_run

    scored = {label: method for label, method in summary.methods.items() if method.scored}
    best = max(scored, key=lambda label: scored[label].presence or 0, default=None)
    rechecked = [(r.score or 0, r.fresh_score) for r in results.rows if r.fresh_score is not None]
    return _write(
        "run.html",
        store.folder,
        plots=_images(of_run(summary), store.folder, plots),
        summary=summary,
        spec=store.spec,
        progress=store.progress,
        behaviour=store.behaviour(),
        best=best,
        baseline=results.baseline,
        opinions=list(second_opinions(store, results)),
        drift=[abs(first - fresh) for first, fresh in rechecked],
        main=tables.methods_table(summary),
        details=[tables.differences_table(summary), *tables.breakdowns(summary)],
        cost=tables.cost_table(summary),
        scenarios={s.id: s.description for s in store.scenarios()},
        entries=entries(store, results),
    )


def write_sweep_report(folder: Path, study: Study, plots: Sequence[str] = ()) -> Path:
    from ..analysis.plots import of_sweep

    scored = [row for row in study.rows if row.figures.scored]
    return _write(
        "sweep.html",
        folder,
        plots=_images(of_sweep(study), folder, plots),
        study=study,
        best=max(scored, key=lambda row: row.figures.presence or 0, default=None),
        tables=tables.study_tables(study),
        cells={row.cell.folder: row.cell for row in study.rows},
    )


def _images(plots: "Plots", folder: Path, saved: Sequence[str]) -> Iterator[tuple[str, str]]:
    from ..analysis.plots import rendered

    for name, files in rendered(plots, sorted({"svg", *saved})).items():
        for kind in saved:
            with writing(folder / "plots" / f"{name}.{kind}", "wb", None) as file:
                file.write(files[kind])
        # As an image, not as markup, so that nothing in a label can run.
        yield name, "data:image/svg+xml;base64," + b64encode(files["svg"]).decode()


def _write(template: str, folder: Path, **values: Any) -> Path:
    with writing(path := folder / "report.html") as file:
        file.writelines(_templates.get_template(template).generate(values))
    return path
