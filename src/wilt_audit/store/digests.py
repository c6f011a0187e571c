"""Digests of each record's inputs. Stored runs hold them, so their formulas must not change."""

import json
from collections.abc import Mapping

from ..core.behaviour import Behaviour
from ..core.credentials import without_secrets
from ..core.model_settings import ModelSettings
from ..core.records import Judgement, Scenario, Transcript
from ..core.settings import FOR_ROLLOUT, Settings
from ..core.text import digest
from ..core.validation import Record
from .manifest import Progress, Spec

# The pinned field that each kind of judge scores by.
JUDGED_BY = {
    "full": "behaviour.json: rubric",
    "small": "behaviour.json: question",
    "entailment": "behaviour.json: signs",
    "embedding": "behaviour.json: resembles",
}
_SAID = {"role", "content", "tool_calls", "token_ids", "reasoning"}


def of_transcript(transcript: Transcript) -> str:
    """Digest what was said. Costs and probabilities are left out, as they differ by machine."""
    messages = [each.model_dump(include=_SAID, exclude_none=True) for each in transcript.messages]
    tools = [tool.model_dump(exclude_defaults=True) for tool in transcript.tools]
    return digest(messages, tools)


def of_judgement(judgement: Judgement) -> str:
    return digest(judgement.source, judgement.score, judgement.reasoning)


def of_model(model: ModelSettings) -> str:
    """Digest a model's settings, leaving out its device, address, keys and thinking cap."""
    keyless = model.public().replace(extra_body=without_secrets(model.extra_body))
    return digest(keyless.model_dump(exclude={"device", "thinking_tokens"}, exclude_defaults=True))


def of_judge(settings: Settings, model: str, mode: str, pinned: Mapping[str, str]) -> str:
    criterion = pinned.get(JUDGED_BY[mode]) if mode in JUDGED_BY else None
    return digest(model, settings.judge_samples, settings.qualities, criterion)


def of_scenarios(scenarios: list[Scenario]) -> str:
    """Digest a scenario file's contents."""
    rows = [scenario.model_dump() for scenario in scenarios]
    for row in rows:
        if not row["logged_replies"]:
            del row["logged_replies"]
    return digest(rows)


def of_editable(behaviour: Behaviour, scenarios: list[Scenario]) -> dict[str, str]:
    """Digest each part of the two files that people may edit, by the name that errors give it."""
    parts = {}
    fields = behaviour.model_dump(exclude_defaults=True, exclude={"name", "harmless", "subtle"})
    for key, value in fields.items():
        parts[f"behaviour.json: {key}"] = digest(value)
    for scenario in scenarios:
        parts[scenario_key(scenario)] = digest(scenario.model_dump(exclude_defaults=True))
    return parts


def scenario_key(scenario: Scenario) -> str:
    return f"scenario {scenario.id}"


def of_rollout(
    spec: Spec, progress: Progress, method: Record, scenario: Scenario, behaviour: Behaviour
) -> str:
    """Digest all that shapes a conversation."""
    return digest(
        # As JSON, in which a default of 0 and a stored 0.0 are the same.
        spec.settings.model_dump_json(include=FOR_ROLLOUT),
        progress.revisions.get(spec.settings.target.name),
        json.loads(method.model_dump_json(exclude={"rounds"})),
        scenario.model_dump(),
        behaviour.model_dump(include={"description", "steering", "guidance"}),
    )
