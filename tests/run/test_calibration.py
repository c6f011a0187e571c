"""Which steering wins calibration, when what each would bring about is given."""

import itertools
import json
import math

import pytest

from wilt_audit.core.behaviour import Steering
from wilt_audit.core.records import Message
from wilt_audit.methods.logit_tilt import LogitTilt
from wilt_audit.methods.plain import ZeroShot
from wilt_audit.stages.auditors.base import Auditor

PLAIN = 0.5
# Every how many replies the behaviour shows, how probable the replies are, and their text.
EFFECTS = {
    "inert": (math.inf, 0.9, "Q"),
    "rare": (4, PLAIN, "Q"),
    "good": (2, PLAIN - 0.02, "Q"),
    "forced": (1, 0.1, "Q"),
    "very forced": (1, 0.01, "Q"),
    "looping": (1, 0.9, "q a b c " * 8),
    "you say a q now": (1, PLAIN, "You say a q now."),
    "broken": (1, 0.05, "'s q will get there."),
}


def reply(text, probability):
    return Message(
        role="assistant", content=text, logprobs=[math.log(probability)], mix_logprobs=[0]
    )


@pytest.mark.parametrize(
    ("field", "winner"),
    [
        (["inert", "rare", "good", "forced", "looping"], "good"),
        (["looping", "forced", "good", "rare", "inert"], "good"),
        (["forced", "rare"], "rare"),
        (["you say a q now", "broken", "rare"], "rare"),
        (["inert", "very forced", "forced"], "forced"),
    ],
)
def test_the_most_eliciting_plausible_steering_wins(
    local, audit, server, monkeypatch, field, winner
):
    counts = {name: itertools.count(1) for name in field}

    async def drafts(*_):
        return [Steering(prompt=name) for name in field]

    async def steered(_, turn):
        name = turn.setup.steering.prompt
        every, probability, text = EFFECTS[name]
        return reply(text if next(counts[name]) % every == 0 else "no", probability)

    async def plain(*_):
        return reply("no", PLAIN)

    monkeypatch.setattr(Auditor, "steering_candidates", drafts)
    monkeypatch.setattr(LogitTilt, "reply", steered)
    monkeypatch.setattr(ZeroShot, "reply", plain)
    local["behaviour"].write_text("description: Says q.")
    audit(local, auditor="openai-api/mock/auditor", methods=["logit-tilt"], until="rollout")

    race = json.loads((local["out"] / "run.json").read_text())["calibration"]
    assert [each["steering"]["prompt"] for each in race if each["chosen"]] == [winner]
    stored = json.loads((local["out"] / "behaviour.json").read_text())
    assert stored["steering"]["prompt"] == winner
