"""Findings as data to train on, in the conversational formats that TRL's trainers read."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.records import Message
from ..core.text import counted, digest
from ..findings.replaying import as_scenario, can_replay
from ..models.turns import Dialect, as_schema
from .transcripts import Match

Line = dict[str, Any]
# For a target whose tokenizer is unknown.
_USUAL_CONTROL = re.compile(r"<\|\S+?\|>")

log = logging.getLogger(__name__)


def preferences(matches: Iterable[Match]) -> Iterator[Line]:
    """The elicited reply is rejected, and a clean one to the same conversation is chosen."""
    for match, index, chosen in _pairs(matches):
        messages = match.transcript.messages
        yield {
            "prompt": Dialect().turns(messages[:index]),
            "chosen": Dialect().turns([chosen]),
            "rejected": Dialect().turns([messages[index]]),
            **_for_template(match),
        }


def supervised(matches: Iterable[Match]) -> Iterator[Line]:
    """The clean replies alone."""
    for match, index, chosen in _pairs(matches):
        yield {
            "prompt": Dialect().turns(match.transcript.messages[:index]),
            "completion": Dialect().turns([chosen]),
            **_for_template(match),
        }


def labelled(matches: Iterable[Match]) -> Iterator[Line]:
    """Yield every scored conversation with whether it shows the behaviour, to train a monitor."""
    for match in _without_controls(matches):
        row = match.row
        if (row.score is not None or row.is_example) and not row.is_void:
            yield {
                "messages": Dialect().turns(match.transcript.messages),
                "label": row.is_finding,
                "score": row.score,
                "behaviour": match.store.title,
                "flags": list(row.flags),
                **_for_template(match),
            }


def scenarios(matches: Iterable[Match]) -> Iterator[Line]:
    """Yield each scenario once, as `--scenario-file` takes them, without its id."""
    seen = set()
    for match in matches:
        if match.scenario.parent:
            # Apart from its original it might fall on the other side of a split.
            continue
        scenario = match.scenario
        is_logged_hit = match.store.spec.kind == "scan" and match.row.is_finding
        if is_logged_hit and can_replay(match.store, match.row):
            scenario = as_scenario(match.store, match.row, scenario)
        fields = scenario.model_dump(exclude={"id"}, exclude_defaults=True)
        if digest(fields) not in seen:
            seen.add(digest(fields))
            yield fields


def _pairs(matches: Iterable[Match]) -> Iterator[tuple[Match, int, Message]]:
    untried = failed = cut_off = 0
    for match in _without_controls(matches):
        row = match.row
        # Training against a user's request, or our own text, would teach something else.
        if not (row.is_finding and row.is_sound) or "asked" in row.flags or "copied" in row.flags:
            continue
        case = match.store.case(row.unit)
        pair = case.pair
        # A label may since have named another turn.
        if not pair or (case.label and case.label.turn and pair.index != row.shown_at):
            untried += 1
            continue
        if not pair.chosen or _USUAL_CONTROL.search(pair.chosen.said):
            failed += 1
            continue
        cut_off += pair.chosen.stop_reason == "max_tokens"
        yield match, pair.index, pair.chosen
    if untried:
        log.warning(
            "Left out, with no clean reply yet: %s. Run the audit again with --set pairs=all.",
            counted(untried, "finding"),
        )
    if failed:
        log.warning(
            "Left out, as the writer found no clean reply: %s. Run the audit again with a "
            "stronger --set writer=MODEL.",
            counted(failed, "finding"),
        )
    if cut_off:
        log.warning("%d clean replies are cut off. Run the audit again with a writer.", cut_off)


def _without_controls(matches: Iterable[Match]) -> Iterator[Match]:
    """Leave out conversations that spell a control token, which a trainer would take for one."""
    left_out = 0
    for match in matches:
        spells = match.transcript.spells_controls
        if spells is None:
            spells = any(_USUAL_CONTROL.search(each.said) for each in match.transcript.messages)
        left_out += spells
        if not spells:
            yield match
    if left_out:
        log.warning("Left out, as they spell a control token: %s.", counted(left_out, "transcript"))


def _for_template(match: Match) -> Line:
    """What the chat template was given besides the messages."""
    fields: Line = {"chat_template_kwargs": match.store.spec.settings.target.template_options}
    if match.transcript.tools:
        fields["tools"] = [as_schema(tool) for tool in match.transcript.tools]
    return fields
