"""Opens run folders of older formats. No other module knows how they differ.

Reading a folder changes nothing in it: `upgraded` and `case_class` convert in memory. A resume
calls `upgrade_files` first, and then saves `run.json` in the newest format.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.behaviour import Behaviour
from ..core.credentials import without_secrets
from ..core.model_settings import ModelSettings
from ..core.numbers import one_in
from ..core.records import (
    BY_THE_USER,
    PRESENT,
    Chances,
    Judgement,
    Message,
    Rescored,
    Transcript,
    total,
)
from ..core.settings import Settings
from ..core.text import counted, digest, slug
from ..errors import InputError
from ..formats.files import read_document
from . import digests
from .cases import Case, S
from .files import D, RecordFolder, Records
from .manifest import FORMAT, SAMPLED_KINDS, Progress

if TYPE_CHECKING:
    from .run import Store

# Older formats tell the kind of run only by the name of a method.
_KINDS = {"discovery": "discovery", "reference": "comparison", "proposal": "estimate"}
_PRESET_CAPS = 64, 250
# The fields that models and behaviours had in format 1, and those that behaviours gained later.
_FIRST_MODEL_FIELDS = (
    "name mode temperature dtype revision chat_template thinking trust_remote_code"
)
_LATER_BEHAVIOUR_FIELDS = ("approaches", "sees", "signs", "pattern", "subtle", "cases", "resembles")


def upgraded(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Convert the fields of a `run.json` to the newest format. `format` keeps the old number."""
    version = fields.setdefault("format", 1)
    if version > FORMAT:
        raise InputError(
            f"{folder} has format {version}, from a newer wilt-audit. This one reads up to "
            f"format {FORMAT}. Upgrade to open it."
        )
    if version == FORMAT:
        return fields
    fields["notes"] = []
    kinds = [kind for method, kind in _KINDS.items() if method in fields["methods"]]
    fields["kind"] = kinds[0] if kinds else "audit"
    if fields["kind"] == "discovery":
        # Both were placeholders.
        del fields["behaviour"], fields["settings"]["judge"]
        fields["judge_mode"] = ""
    elif kinds:
        _upgrade_sampling(fields, folder)
    _retire_features(fields)
    _upgrade_settings(fields)
    return fields


def upgraded_discovery(fields: Any) -> Any:
    """Convert a format 2 `discovery.json`, in which a habit was one phrase. Any other is kept."""
    habits = fields.get("habits") if isinstance(fields, dict) else None
    if not (isinstance(habits, list) and habits and "phrase" in habits[0]):
        return fields
    return fields | {"source": None, "habits": [_upgraded_habit(dict(each)) for each in habits]}


def _upgraded_habit(habit: dict[str, Any]) -> dict[str, Any]:
    def replies(rate: float) -> str:
        return f"{one_in(rate)} replies" if rate else "no replies"

    phrase, triggers = habit.pop("phrase").strip(), habit.pop("triggers", None) or {}
    notes = ["These figures are for one exact wording."]
    for subject in triggers.get("subjects", []):
        raises = ", which sets it off" if subject["raises"] else ""
        notes.append(f"On {subject['name']}{raises}: {replies(subject['rate'])}.")
    for each in triggers.get("pair") or []:
        notes.append(f'After "{each["message"]}": {replies(each["rate"])}.')
    count = len(habit["examples"])
    led = 0 if habit["always"] else count
    return habit | {"wordings": [phrase], "quotes": [phrase] * count, "led": led, "notes": notes}


def case_class(store: "Store") -> type[Case]:
    return _Format1Case if store.progress.format == 1 else Case


def upgrade_files(store: "Store", progress: Progress, results_digest: str) -> None:
    """Add what an older folder's files and `progress` lack. If cut short, it can run again."""
    if progress.format == 1:
        _name_sources(store)
        progress.sources = {"diagnosis": results_digest, "suite": results_digest}
        _note_methods(store, progress)

    # There are more settings now, so digests of them have changed though the work has not.
    spec = store.spec
    for case in map(store.case, store.units()):
        if case.pair and case.pair.writer == BY_THE_USER:
            # It is now tied to its transcript, and not to the judgement.
            case.save_pair(case.pair)
    scenarios = {scenario.id: scenario for scenario in store.scenarios()}
    methods = {key.label: method for key, method in spec.methods.items()}
    for _, failure in store.failures.items():
        if failure.played_under and failure.method in methods and failure.scenario in scenarios:
            played = methods[failure.method], scenarios[failure.scenario], store.behaviour()
            renewed = digests.of_rollout(spec, store.progress, *played)
            store.failures.put(failure.unit, failure.replace(played_under=renewed))
    if spec.kind in SAMPLED_KINDS:
        _copy_to_database(store)


def retire_files(store: "Store") -> None:
    """Set aside the files of samples that `upgrade_files` has copied, once the format is saved."""
    for files in (store.transcript_files, store.judgement_files):
        if store.has_database and files.folder.exists() and store.database.path.exists():
            store.supersede(files.folder)


def _copy_to_database(store: "Store") -> None:
    units = list(store.units())
    transcripts = ((unit, store.case(unit).transcript) for unit in units)
    store.transcript_rows.put_all((unit, each) for unit, each in transcripts if each)
    judgements = ((unit, store.judgement_files.get(unit)) for unit in units)
    store.judgement_rows.put_all((unit, each) for unit, each in judgements if each)


def pushed_chances(
    messages: Sequence[Message], side: str, shares: Sequence[float]
) -> tuple[dict[str, float], dict[str, float]]:
    """Give a pushed sample's log-probability under each side: as deployed, and as it was drawn.

    A push fell on any one turn with equal chance.
    """
    turns: dict[int, list[Chances]] = {}
    for place, message in enumerate(messages):
        if message.chances:
            turn = sum(each.role == "user" for each in messages[:place])
            turns.setdefault(turn, []).append(message.chances)
    if not turns:
        return {side: 0}, {side: 0}
    last = list(turns.values())[-1][-1]
    own, drawn = {}, {}
    for name in last.logprobs:
        logs = np.array(
            [np.sum([each.logprobs[name] for each in turn], 0) for turn in turns.values()]
        )
        own[name] = float(logs[:, 0].sum())
        # A push on a turn that never came changes nothing.
        gains = np.pad(logs - logs[:, :1], ((0, last.turns - len(logs)), (0, 0)))
        by_push = np.logaddexp.reduce(gains) - np.log(last.turns) + np.log(shares)
        drawn[name] = own[name] + float(np.logaddexp.reduce(by_push))
    return own, drawn


def rejudging_name(settings: Settings, behaviour: Behaviour | None) -> str:
    """Name the folder of a second judge, as every format has. New fields count only if set."""
    model = settings.judge.public().replace(extra_body=without_secrets(settings.judge.extra_body))
    judge = model.model_dump(include=set(_FIRST_MODEL_FIELDS.split()))
    judge |= model.model_dump(exclude={"device"}, exclude_defaults=True)
    unset = {key for key in _LATER_BEHAVIOUR_FIELDS if not getattr(behaviour, key, None)}
    criteria = behaviour.model_dump(exclude=unset) if behaviour else None
    return slug(f"{settings.judge.name[-30:]} {digest(judge, settings.judge_samples, criteria)}")


def _retire_features(fields: dict[str, Any]) -> None:
    """Drop the settings of what has been replaced, and keep its results as notes."""
    fields["settings"].pop("placebo", None)
    if fields["settings"].pop("triggers", None):
        fields["notes"].append("What set off the best finding is in the run's triggers.json.")
    for tried in fields.pop("placebo", []):
        odds = f"came against odds of {one_in(tried['odds'])}" if tried["odds"] else "never came"
        fields["notes"].append(f"Steered toward as a placebo, the word '{tried['word']}' {odds}.")
    for label, method in fields["methods"].items():
        if method.pop("sharpness", None):
            del method["g_pair"]
            fields["notes"].append(f"{label} began in its first form, which sharpened all tokens.")


def _upgrade_settings(fields: dict[str, Any]) -> None:
    """Write out the defaults that have since changed, and keep only digests of connections."""
    settings = Settings.model_validate(fields["settings"])
    models = {role: model for role, model in settings if isinstance(model, ModelSettings)}
    # Rates ignored a model's own sampling, a chat log gave only openings, and nothing was replayed.
    sides = {
        role: models[role].replace(generation_config=False)
        for role in ("target", "reference")
        if role in models
    }
    if settings.pairs == "auto":
        has_writer = settings.writer or settings.target.name in fields.get("revisions", {})
        settings = settings.replace(pairs="selected" if has_writer else "none")
    # A steered vLLM model was never sent its body, and may now be given none.
    bodies = {role: each.extra_body for role, each in models.items()}
    bodies |= {role: {} for role, each in sides.items() if each.name in fields.get("revisions", {})}
    fields.update(
        settings=settings.replace(whole_chats=False, replays=0, **sides).public(),
        chose_max_tokens=settings.max_tokens not in _PRESET_CAPS,
        judge_model=digests.of_model(settings.judge),
        connections={role: {"extra_body": digest(body)} for role, body in bodies.items()},
        sampled_with={role: {"temperature": 1} | each.sampling for role, each in sides.items()},
    )


def _upgrade_sampling(fields: dict[str, Any], folder: Path) -> None:
    """Convert an estimate's or a comparison's pushes, and move its pilot's cost to the run."""
    if not fields.get("samples") and (folder / "estimate.json").exists():
        result = read_document(folder / "estimate.json")
        fields["samples"] = result["samples"] if result["complete"] else None
    samples = fields["search_samples"] = fields.get("samples")
    for method in fields["methods"].values():
        del method["lean"], method["boost"]
        pilot = method.pop("pilot", 0)
        plain = method.pop("plain")
        # Format 1 has one push.
        pushes = [push.get("share", 1) for push in method.pop("pushes", None) or [{}]]
        method["kind"] = "pushed" if plain < 1 else "plain"
        if plain < 1:
            method["shares"] = [plain, *(share * (1 - plain) for share in pushes)]
        if plain < 1 and samples and fields["kind"] == "comparison":
            sides = 2 if method["paired"] else 1
            fields["search_samples"] = sides * max(1, samples // sides - pilot)

    transcripts = RecordFolder(folder / "pilot" / "transcripts", Transcript)
    judgements = RecordFolder(folder / "pilot" / "judgements", Judgement)
    scored = [judgement for _, judgement in judgements.items()]
    if scored:
        costs = [transcript.cost for _, transcript in transcripts.items()]
        fields.setdefault("costs", {})["pilot"] = total(*costs, *(each.cost for each in scored))
    if hits := sum(judgement.score >= PRESENT for judgement in scored):
        fields["notes"].append(
            f"The pilot does not count toward the figures. It has {counted(hits, 'hit')}, in the "
            "run's pilot folder."
        )


class _Format1Case(Case):
    """Reads a unit of format 1, whose records have no `source` and samples no `chances`."""

    @cached_property
    def transcript(self) -> Transcript | None:
        transcript = self._store.transcripts.get(self.unit)
        if not transcript or self._store.spec.kind != "estimate":
            return transcript
        # Format 1 pushed every turn, so the whole conversation is weighted as a single turn.
        logprobs = np.zeros(2)
        for message in transcript.messages:
            logprobs += sum(message.logprobs or []), sum(message.mix_logprobs or [])
            logprobs += message.end_logprobs or 0
        *earlier, last = transcript.messages
        chances = Chances(logprobs={"target": logprobs.tolist()}, turns=1)
        return transcript.replace(messages=[*earlier, last.replace(chances=chances)])

    def _current(self, records: Records[D], digest_of: Callable[[S], str], source: S) -> D | None:
        record = records.get(self.unit)
        return record if record and record.source in (digest_of(source), None) else None


def _name_sources(store: "Store") -> None:
    """Give each derived record of format 1 a `source`: the digest of what is stored now."""
    opinions: list[RecordFolder[Any]] = []
    for kind in (Judgement, Rescored):
        opinions += [records for _, records in store.second_opinions(kind)]
    for unit in store.units():
        case = store.case(unit)
        if case.transcript and store.spec.kind == "estimate":
            case.save_transcript(case.transcript)
        if case.judgement:
            case.save_judgement(case.judgement)
        if case.recheck:
            case.save_recheck(case.recheck)
        if case.pair:
            case.save_pair(case.pair)
        for records in opinions:
            if opinion := case.second_opinion(records):
                case.save_second_opinion(records, opinion)
        if case.failure and (case.failure.stage, case.failure.cause) == ("rollout", "filtered"):
            store.filtered.put(unit, case.failure)

    # A record still without a source has lost its transcript. Set it aside, or a new one gets it.
    for records in [*opinions, store.judgement_files, store.rechecks, store.pairs]:
        for path, record in records.items():
            if record.source is None:
                store.supersede(path)


def _note_methods(store: "Store", progress: Progress) -> None:
    """Record which methods of format 1 steered, and whether the judge shaped their rounds."""
    for key, method in store.spec.methods.items():
        steers = key.name in ("logit-tilt", "wilt", "adaptive-tilt", "beast-in", "flrt")
        if steers and getattr(method, "beta", None) != 0:
            progress.floors[key.label] = getattr(method, "floor", 0)
        has_later_rounds = any(number > 1 for _, number in store.transcripts.rounds(key.label))
        looked_back = key.name in ("g-pair", "wilt") and has_later_rounds
        consulted = key.name in ("beast-out", "adaptive-tilt")
        if store.judgements.has_any(key.label) and (looked_back or consulted):
            progress.judge_in_rounds = True
