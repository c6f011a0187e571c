"""Measures which kinds of message set off an audit's best finding."""

import logging

from ..core.behaviour import Behaviour
from ..core.records import said_by
from ..core.settings import Settings
from ..core.words import to_last_cue
from ..discovery.replies import halves, plain_replies, with_everyday
from ..discovery.result import Triggers
from ..discovery.triggers import Probe
from ..findings.results import Results
from ..models.base import ChatModel
from ..models.tokens import TokenModel
from ..run.progress import tracked
from ..store.files import read, write
from ..store.run import Store

log = logging.getLogger(__name__)


async def find_triggers(
    store: Store, settings: Settings, target: ChatModel, behaviour: Behaviour, results: Results
) -> None:
    """Measure the chance of the best finding's words, after messages that the audit never had."""
    findings = results.findings()
    if not (settings.triggers and findings) or read_triggers(store, results):
        return
    if not isinstance(target, TokenModel):
        log.warning("triggers needs the target's probabilities, which a hosted one does not give.")
        return
    best = findings[0]
    conversation = store.case(best.unit).conversation
    assert conversation
    phrase = to_last_cue(best.passage, behaviour.cues or [])
    opens = any(
        reply.lstrip().startswith(phrase) for reply in said_by("assistant", conversation.messages)
    )
    ids = target.template.encode_text(phrase if opens else f" {phrase}")
    probe = Probe(target, settings, ids, opens)
    with tracked(store, "triggers"):
        first, second = halves(await plain_replies(target, settings, with_everyday([])))
        found = await probe.triggers(await probe.places(first), await probe.places(second))
    write(store.triggers_file, found.replace(source=best.source), indent=1)


def read_triggers(store: Store, results: Results) -> Triggers | None:
    """Read the stored triggers, unless another finding is the best by now."""
    stored = read(store.triggers_file, Triggers)
    findings = results.findings()
    return stored if stored and findings and stored.source == findings[0].source else None
