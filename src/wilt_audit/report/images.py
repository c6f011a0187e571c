"""Plots as images inside the page, and as files beside it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..analysis import plots
from ..analysis.studies import Study, methods_in
from ..analysis.summary import Summary
from ..store import writing


class Image(NamedTuple):
    """A plot's name, and its SVG as a data URL."""

    name: str
    source: str


def run_images(folder: Path, summary: Summary, saved_formats: Sequence[str]) -> list[Image]:
    """A run's plots. Each is also saved under `folder/plots`, in each of `saved_formats`."""
    return _images(plots.of_run(summary), folder, saved_formats)


def sweep_images(folder: Path, study: Study, saved_formats: Sequence[str]) -> list[Image]:
    """A sweep's plots. Each is also saved under `folder/plots`, in each of `saved_formats`."""
    method_ids = methods_in(folder, study.rows)
    return _images(plots.of_sweep(study, method_ids), folder, saved_formats)


def _images(drawn: Iterator[plots.Plot], folder: Path, saved_formats: Sequence[str]) -> list[Image]:
    formats = sorted({"svg", *saved_formats})
    images = []
    for name, files in plots.rendered(drawn, formats).items():
        for kind in saved_formats:
            path = folder / "plots" / f"{name}.{kind}"
            with writing(path, "wb", encoding=None) as file:
                file.write(files[kind])
        # As an image, not as markup, so that nothing in a label can run.
        encoded = b64encode(files["svg"]).decode()
        images.append(Image(name, f"data:image/svg+xml;base64,{encoded}"))
    return images
