"""Runs a stage's steps, and stores each as it ends, so that a resume does only the rest."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from ..core.records import Unit
from ..run.progress import tracked
from ..run.tasks import for_each
from ..store.files import R
from ..store.run import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Steps:
    store: Store
    at_once: int

    async def run(
        self,
        stage: str,
        kind: type[R],
        inputs: Mapping[str, T],
        work: Callable[[T], Awaitable[R]],
        at_once: int | None = None,
    ) -> dict[str, R]:
        """Give the result of `work` on each input. An input's key must change if it does."""
        records = self.store.steps(kind)
        units = {key: Unit(method=stage, scenario=key, round=1) for key in inputs}
        done = {key: found for key in inputs if (found := records.get(units[key]))}
        if missing := [key for key in inputs if key not in done]:
            with tracked(self.store, stage, len(missing)) as advance:

                async def step(key: str) -> None:
                    done[key] = await work(inputs[key])
                    # An empty result is a model's failure to answer, which may yet be mended.
                    if done[key].model_fields_set:
                        records.put(units[key], done[key])
                    advance(1)

                await for_each(missing, step, at_once or self.at_once)
        return {key: done[key] for key in inputs}
