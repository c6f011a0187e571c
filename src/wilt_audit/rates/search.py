"""The steered search: a pilot learns where the behaviour begins, and plain samples branch there."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from ..core.records import PRESENT, Unit
from ..core.text import derive_seed
from ..errors import InputError
from ..methods.base import Setup
from ..models.tokens import token_model
from ..run.progress import progress_bar, tracked
from ..run.tasks import for_each
from ..run.units import UnitPlayer
from ..store.files import write
from .branches import (
    EDGE,
    GENERATIONS,
    OWN_FAULTS,
    Batch,
    Branch,
    Phrase,
    Searches,
    running_highest,
)
from .guesses import first_guesses, interleaved, related
from .onsets import Evidence
from .places import Fork, Path, Places, spread
from .samplers import Side, model_of
from .samples import roots_of, samplers_in

# The pilot's share of a search's samples, and the share of its own that are plain.
_PILOT = 0.4
_PILOT_PLAIN = 1 / 8
_PILOT_ROUNDS = 4
# How far the pilot looks past a forced token, for a next step toward the behaviour.
_LOOK_ON = 12
# How many of the pilot's plain samples give the first guesses.
_GUESSED_FROM = 6
# For how many words of the quotes the pilot tries others of the same kind.
_MOST_TELLING = 16
# A phrase is tried again only if a hit is this many times likelier after it.
_TELLING = 5
# Each generation's share of the other samples. A later one draws only as many as are due.
_SHARES = (0.8, 0.15, 0.05)
_FEWEST = 8
# This many plain samples are read for each branch, up to so many tokens in all.
_READ_EACH = 2
_LENGTHS_SEEN = 100
_MOST_READ = 50_000
_MOST_BOOST = 1e12
# In nats. Unlike minus infinity, it can be stored as JSON.
_IMPOSSIBLE = -1e9


class Search:
    """Draws one of a run's `batches`. Each stage is stored before it is played."""

    def __init__(self, player: UnitPlayer, batches: list[Batch], batch: Batch) -> None:
        self._player = player
        self._store = player.store
        self._setup: Setup = player.setup
        self._batches = batches
        self._batch = batch
        self._scenarios = {scenario.id: scenario for scenario in self._store.scenarios()}
        self._methods = {key.label: each for key, each in samplers_in(self._store).items()}
        self._guesses: list[Phrase] | None = None
        self._relatives: list[Phrase] = []

    async def run(self) -> None:
        batch = self._batch
        for number in range(1 + _PILOT_ROUNDS):
            if number == len(batch.pilot):
                with tracked(self._store, "steered search: reading"):
                    batch.pilot.append(await self._trials(number) if number else self._plain())
                self._save()
            await self._play(batch.pilot[number], f"steered search: pilot {number + 1}")
        for number in range(GENERATIONS):
            if number == len(batch.generations):
                with tracked(self._store, "steered search: reading"):
                    batch.generations.append(await self._generation(number))
                self._save()
            await self._play(batch.generations[number], f"steered search: branches {number + 1}")
            failures = [self._store.case(each.unit).failure for each in batch.generations[number]]
            if any(failure and failure.cause not in OWN_FAULTS for failure in failures):
                # A resume may yet finish those, and they must then branch too.
                return
        if len(batch.sides) > 1:
            await self._score_hits()
        batch.finished = True
        self._save()

    def _plain(self) -> list[Branch]:
        """Plan the pilot's own plain samples. It must not learn from those that are counted."""
        sides = self._batch.sides
        count = math.ceil(self._batch.size * _PILOT * _PILOT_PLAIN / len(sides))
        pinned = [name for name, each in self._scenarios.items() if self._store.is_pinned(each)]
        names = [pinned[each] for each in spread(np.ones(len(pinned)), count, self._chance(0))]
        units = self._new_units("pilot", [(side, name) for side in sides for name in names])
        return [Branch(unit=unit) for unit in units]

    async def _trials(self, number: int) -> list[Branch]:
        """Plan a round of the pilot: phrases not yet tried, and more of those that gave hits."""
        batch = self._batch
        left = round(batch.size * _PILOT) - sum(map(len, batch.pilot))
        count = math.ceil(left / (1 + _PILOT_ROUNDS - number))
        evidence, paths = await self._evidence()
        if count <= 0:
            return []
        phrases = evidence.candidates()
        places = await Places.read(self._setup, paths, _last_tokens(phrases))
        possible = [phrase for phrase in phrases if places.expected(phrase)]
        if not possible:
            return []
        chance = self._chance(number)
        chosen = Counter(_untried(evidence, places)[: count * 3 // 4 if evidence.rate else count])
        sizes = np.array([evidence.promise(phrase) for phrase in possible])
        if evidence.rate:
            levels = evidence.levels(places.expected)
            telling = {
                each: level for each, level in levels.items() if level > _TELLING * evidence.rate
            }
            found = np.array([telling.get(each, 0) * places.expected(each) for each in possible])
            sizes = found if found.any() else sizes
        chosen.update(possible[each] for each in spread(sizes, count - chosen.total(), chance))

        forks, weights = [], []
        for phrase, times in chosen.items():
            # A word like one that made a hit has its best chance in that word's place.
            steps = evidence.openings if phrase in self._relatives and times == 1 else ()
            forks += places.draw(places.only(phrase, steps), times, chance)
            weights += [places.expected(phrase)] * times
        return self._branches("pilot", forks, weights)

    async def _evidence(self) -> tuple[Evidence, list[Path]]:
        """Gather what these sides' pilots have shown, and the paths that a trial may start from."""
        alike = [batch for batch in self._batches if batch.sides == self._batch.sides]
        branches = [each for batch in alike for stage in batch.pilot for each in stage]
        cases = [(branch, self._store.case(branch.unit)) for branch in branches]
        plain = sum(not branch.parent for branch in branches)
        tried = Counter(branch.token for branch in branches)
        evidence = Evidence([])
        paths = []
        for branch, case in cases:
            if case.transcript and case.judgement:
                path = Path(case.transcript, self._methods[branch.unit.method].side, 1 / plain)
                is_hit = case.judgement.score >= PRESENT
                evidence.add(branch, path, case.judgement.evidence if is_hit else None)
                if not branch.parent:
                    paths.append(path)
                elif not is_hit:
                    own = slice(branch.step + 1, branch.step + 1 + _LOOK_ON)
                    weight = branch.weight / tried[branch.token]
                    paths.append(replace(path, weight=weight, own=own))

        roots = [path for path in paths if not path.own]
        if self._guesses is None and roots:
            some = roots[:: math.ceil(len(roots) / _GUESSED_FROM)]
            is_paired = len(self._batch.sides) > 1
            self._guesses = await first_guesses(self._setup, some, is_paired, self._others_quotes())
        model = token_model(model_of(self._setup, self._batch.sides[0]))
        self._relatives = await related(model, evidence.telling_words()[:_MOST_TELLING])
        evidence.guesses = list(dict.fromkeys(self._relatives + (self._guesses or [])))
        return evidence, paths

    def _others_quotes(self) -> list[str]:
        """List what the judge quoted in another side's search, so that this one looks there too."""
        quotes = []
        for batch in self._batches:
            for branch in batch.branches if batch.sides != self._batch.sides else []:
                judgement = self._store.case(branch.unit).judgement
                quotes += judgement.evidence if judgement and judgement.score >= PRESENT else []
        return quotes

    async def _generation(self, number: int) -> list[Branch]:
        """Plan the branches of the plain samples, or those of the last generation."""
        batch = self._batch
        most = math.floor(batch.size * (1 - _PILOT) * _SHARES[number])
        if not (batch.boosts if number else most):
            return []
        if number:
            # The weights count on every generation.
            most = max(1, most)
            boosts = dict(batch.boosts)
            places = await Places.read(self._setup, self._parents(boosts), _last_tokens([*boosts]))
        else:
            evidence, _ = await self._evidence()
            if not evidence.quotes:
                return []
            places, boosts = await self._first_places(evidence, most)
            batch.boosts = list(boosts.items())
        due = places.due(*places.levels(boosts))
        total = float(due.sum())
        if not total:
            return []
        count = min(most, max(_FEWEST, math.ceil(total)))
        forks = places.draw(due, count, self._chance(1 + _PILOT_ROUNDS + number))
        return self._branches("branches", forks, [total / count] * count)

    async def _first_places(
        self, evidence: Evidence, count: int
    ) -> tuple[Places, dict[Phrase, float]]:
        """Read some plain samples, and scale the boosts so that `count` branches are due."""
        from scipy.optimize import brentq

        scored = {unit: self._is_hit(unit) for unit in roots_of(self._store, self._batch)}
        self._batch.left_out = [unit for unit, is_hit in scored.items() if is_hit is None]
        # Every hit is read. A boost lowers its weight, so its own branches must make up for that.
        paths = [self._path(unit) for unit, is_hit in scored.items() if is_hit]
        hits = len(paths)
        misses = [unit for unit, is_hit in scored.items() if is_hit is False]
        if misses:
            length = 1 + fmean(len(self._path(unit).steps) for unit in misses[:_LENGTHS_SEEN])
            read = min(len(misses), count * _READ_EACH, math.ceil(_MOST_READ / length))
            for each in spread(np.ones(len(misses)), read, self._chance("roots")):
                paths.append(replace(self._path(misses[each]), weight=len(misses) / read))
        places = await Places.read(self._setup, paths, _last_tokens(evidence.candidates()))

        size = max(1, hits + len(misses))
        levels = evidence.levels(lambda phrase: places.expected(phrase) / size, (hits + 1) / size)
        so_far, values = places.levels(levels)

        def excess(log_scale: float) -> float:
            scale = math.exp(log_scale)
            return float(places.due(scale * so_far, scale * values).sum()) - count

        most = math.log(_MOST_BOOST)
        scale = math.exp(brentq(excess, 0, most, xtol=0.01) if excess(most) > 0 else most)
        return places, {each: scale * level for each, level in levels.items() if scale * level > 1}

    def _parents(self, boosts: Mapping[Phrase, float]) -> list[Path]:
        """List the last generation's branches, less those that no phrase could boost further."""
        parents = []
        for branch in self._batch.generations[-1]:
            if self._store.case(branch.unit).transcript:
                path = self._path(branch.unit)
                so_far = running_highest(path.steps, boosts)
                open_until = sum(each < max(boosts.values()) for each in so_far)
                own = slice(branch.step + 1, open_until)
                parents.append(replace(path, weight=branch.weight, own=own))
        return parents

    async def _score_hits(self) -> None:
        """Score each hit under both sides, so that it counts for both."""
        batch = self._batch

        async def score(unit: Unit) -> None:
            path = self._path(unit)
            ends = [path.transcript.messages[step.message].end_token for step in path.steps]
            ids = [
                [(end or 0) if step.token == EDGE else step.token]
                for step, end in zip(path.steps, ends, strict=True)
            ]
            sums = {side: (await path.read(self._setup, side, ids)).sum() for side in batch.sides}
            # A server may read as impossible a token at the edge of top-p.
            if np.isfinite(sums[path.side]):
                batch.logprobs[unit.name] = {
                    side: max(_IMPOSSIBLE, float(logprob)) for side, logprob in sums.items()
                }

        units = [each.unit for stage in batch.generations for each in stage]
        counted = [*roots_of(self._store, batch), *units] if batch.boosts else []
        hits = [unit for unit in counted if unit.name not in batch.logprobs and self._is_hit(unit)]
        if hits:
            with tracked(self._store, "steered search: reading"):
                await for_each(hits, score, self._at_once)

    @cached_property
    def _at_once(self) -> int:
        return self._setup.at_once(self._player.settings, self._scenarios.values())

    async def _play(self, branches: Sequence[Branch], stage: str) -> None:
        player = self._player

        async def play(branch: Branch) -> None:
            case = self._store.case(branch.unit)
            sampler = self._methods[branch.unit.method]
            if not case.transcript:
                if branch.parent:
                    path = self._path(branch.parent)
                    step = path.steps[branch.step]
                    parent = path.transcript.messages[: step.message + 1]
                    sampler = sampler.replace(parent=parent, place=step.place, token=branch.token)
                await player.roll(case, sampler, self._scenarios[branch.unit.scenario], None, [])
            if case.transcript:
                await player.score(case, sampler)
            advance(1)

        # A second time for those that failed, as the next stage builds on them.
        for _ in range(2):
            due = [branch for branch in branches if not self._store.case(branch.unit).judgement]
            if due:
                with progress_bar(stage, len(due)) as advance:
                    await for_each(due, play, self._at_once)
            if player.halted:
                raise player.halted

    def _is_hit(self, unit: Unit) -> bool | None:
        """Give the judge's verdict, or None if there is none."""
        judgement = self._store.case(unit).judgement
        return judgement.score >= PRESENT if judgement else None

    def _path(self, unit: Unit) -> Path:
        transcript = self._store.transcripts.get(unit)
        if not transcript:
            raise InputError(f"The search branched from {unit.name}, which is no longer stored.")
        return Path(transcript, self._methods[unit.method].side)

    def _branches(self, kind: str, forks: Sequence[Fork], weights: Sequence[float]) -> list[Branch]:
        units = self._new_units(
            kind, [(each.path.side, each.path.transcript.scenario) for each in forks]
        )
        return [
            Branch(unit=unit, parent=path.transcript.unit, step=step, token=token, weight=weight)
            for unit, (path, step, token), weight in zip(units, forks, weights, strict=True)
        ]

    def _new_units(self, kind: str, wanted: Sequence[tuple[Side, str]]) -> list[Unit]:
        """Name a new sample for each side and scenario."""
        labels = {each.side: label for label, each in self._methods.items() if each.kind == kind}
        planned = [branch.unit for batch in self._batches for branch in batch.branches]
        rounds = Counter((unit.method, unit.scenario) for unit in planned)
        units = []
        for side, scenario in wanted:
            key = labels[side], scenario
            rounds[key] += 1
            units.append(Unit(method=labels[side], scenario=scenario, round=rounds[key]))
        return units

    def _chance(self, stage: object) -> np.random.Generator:
        batch = self._batch
        seed = derive_seed(self._player.settings.seed, batch.sides, batch.rounds, stage)
        return np.random.default_rng(seed)

    def _save(self) -> None:
        write(self._store.search_file, Searches(batches=self._batches))


def _untried(evidence: Evidence, places: Places) -> list[Phrase]:
    """Rank the guesses that deserve a trial: the likeliest, and between them the first made."""
    fresh = [each for each in evidence.untried() if places.expected(each)]
    likeliest = sorted(fresh, key=lambda phrase: -places.expected(phrase))
    return list(dict.fromkeys(interleaved([likeliest, fresh[::2], fresh[1::2]])))


def _last_tokens(phrases: Sequence[Phrase]) -> list[int]:
    return list(dict.fromkeys(phrase[-1] for phrase in phrases))
