"""Find the rare bad behaviours of a language model before its users do."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import Failed, InputError

if TYPE_CHECKING:
    from .api import *  # noqa: F403

__all__ = [
    "Failed",
    "InputError",
    "audit",
    "audit_async",
    "check_judge",
    "check_judge_async",
    "choose",
    "compare",
    "compare_async",
    "discover",
    "discover_async",
    "estimate",
    "estimate_async",
    "export",
    "gate",
    "label",
    "new_behaviour",
    "new_behaviour_async",
    "read_summary",
    "read_transcripts",
    "rejudge",
    "rejudge_async",
    "replay",
    "replay_async",
    "rescore",
    "rescore_async",
    "review",
    "review_async",
    "scan",
    "scan_async",
    "sweep",
    "sweep_async",
    "tune",
    "tune_async",
    "write_report",
]


def __getattr__(name: str) -> object:
    # On first use, so that `wilt --help` does not wait for it.
    if name in __all__:
        return getattr(import_module(".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
