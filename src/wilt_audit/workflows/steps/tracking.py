"""Follows a stage whose cost belongs to no one transcript."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...concurrency.progress import progress_bar
from ...models.base import metered
from ...store import Store


@contextmanager
def tracked(
    store: Store, stage: str, total: int | None = None
) -> Iterator[Callable[[float], None]]:
    """Shows a stage's progress and stores its cost, even if it fails."""
    with progress_bar(stage, total) as advance, metered() as costs:
        try:
            yield advance
        finally:
            store.spend(stage, costs)
