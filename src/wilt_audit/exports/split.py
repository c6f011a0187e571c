"""Splits scenarios into those to train on and those that are held out."""

import random
import re
from collections.abc import Mapping, Sequence

from ..core.records import Scenario, said_by
from ..findings.grouping import group_alike
from ..store.run import Store


def text_of(scenario: Scenario, scenarios: Mapping[str, Scenario]) -> str:
    """Give the text that decides a scenario's side. A variation has its original's."""
    original = scenarios.get(scenario.parent or "", scenario)
    return " ".join([*original.user, original.description]).strip()


def held_out(stores: Sequence[Store], share: float) -> set[str]:
    """Pick about this share of the scenarios, by `text_of`. Related ones stay on one side.

    Scenarios are related if one is a variation of the other, if they say much the same, or if
    the user's messages came out the same when they were played.
    """
    from scipy.cluster.hierarchy import DisjointSet

    related = DisjointSet()
    played: dict[str, str] = {}
    for store in stores:
        scenarios = {scenario.id: scenario for scenario in store.scenarios()}
        for scenario in scenarios.values():
            related.add(text_of(scenario, scenarios))
        for transcript in store.transcripts.values():
            words = re.findall(r"\w+", " ".join(said_by("user", transcript.messages)).lower())
            text = text_of(scenarios[transcript.scenario], scenarios)
            related.merge(text, played.setdefault(" ".join(words), text))
    texts = sorted(related)
    for first, *others in group_alike(texts):
        for other in others:
            related.merge(texts[first], texts[other])

    # By a hash, so that a scenario is on the same side in every run.
    draws = {min(group): random.Random(min(group)).random() for group in related.subsets()}
    held = [text for text, draw in draws.items() if draw < share]
    if not held and share and len(draws) > 1:
        held = [min(draws, key=draws.__getitem__)]
    return {text for first in held for text in related.subset(first)}
