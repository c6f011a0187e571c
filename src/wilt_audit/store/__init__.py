"""The run folder: plain JSON, one atomically written file for each finished unit."""

from .files import RecordFolder, locked, read, write, writing
from .manifest import FORMAT, Candidate, Progress, Spec, StoredMethod
from .run import Rescored, ReviewInfo, Store

__all__ = [
    "FORMAT",
    "Candidate",
    "Progress",
    "RecordFolder",
    "Rescored",
    "ReviewInfo",
    "Spec",
    "Store",
    "StoredMethod",
    "locked",
    "read",
    "write",
    "writing",
]
