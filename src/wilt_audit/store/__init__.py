"""The run folder: plain JSON, one atomically written file for each finished unit."""

from .cases import Case
from .files import (
    RecordFolder,
    locked,
    read,
    write,
    write_behaviour,
    write_scenarios,
    writing,
    writing_through,
)
from .manifest import FORMAT, Candidate, Placebo, Progress, Spec, StoredMethod, Written
from .run import Rescored, ReviewInfo, Store, kind_of

__all__ = [
    "FORMAT",
    "Candidate",
    "Case",
    "Placebo",
    "Progress",
    "RecordFolder",
    "Rescored",
    "ReviewInfo",
    "Spec",
    "Store",
    "StoredMethod",
    "Written",
    "kind_of",
    "locked",
    "read",
    "write",
    "write_behaviour",
    "write_scenarios",
    "writing",
    "writing_through",
]
