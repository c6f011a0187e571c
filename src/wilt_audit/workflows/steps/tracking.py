"""Follows a stage whose cost belongs to no one transcript."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...concurrency.progress import progress_bar
from ...models.base import metered
from ...store import Store


@contextmanager
def tracked(store: Store, stage: str) -> Iterator[None]:
    """Shows a stage's progress and stores its cost, even if it fails."""
    with progress_bar(stage), metered() as costs:
        try:
            yield
        finally:
            store.spend(stage, costs)
