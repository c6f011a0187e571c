"""One HTML file for a run or a sweep, which needs no network and no server."""

from .page import write_report, write_sweep_report

__all__ = ["write_report", "write_sweep_report"]
