"""One HTML file for a run or a sweep, which needs no network and no server."""

from .page import refresh_report, update_report, write_report, write_sweep_report

__all__ = ["refresh_report", "update_report", "write_report", "write_sweep_report"]
