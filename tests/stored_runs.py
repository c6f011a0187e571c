"""Writes an audit's folder directly, for tests that need to choose every word and score."""

import wilt_audit
from wilt_audit.audits.running import plan_audit
from wilt_audit.core.records import Judgement, Message, Scenario, Transcript
from wilt_audit.run.resume import continued
from wilt_audit.store.run import Store


def reply(text, steered):
    """Each word is a token. Steering has pushed those that begin with "gob"."""
    tokens = [f" {word}" if place else word for place, word in enumerate(text.split(" "))]
    logprobs = [-5.0 if steered and "gob" in token else -0.1 for token in tokens]
    figures = {"tokens": tokens, "logprobs": logprobs, "mix_logprobs": [-0.1] * len(tokens)}
    return Message(role="assistant", content=text, stop_reason="stop", **figures)


def stored_audit(folder, conversations):
    """By METHOD/SCENARIO/ROUND: a score, and what the user and the target said in turn."""
    store = Store(folder)
    given = {"target": "hf/a/b", "methods": ["best-of-n", "logit-tilt"], "rounds": 1}
    store.save(*continued(store, plan_audit("goblin-fixation", given)))
    names = dict.fromkeys(name.split("/")[1] for name in conversations)
    store.save_scenarios([Scenario(id=name, description="A chat.") for name in names])
    for name, (score, *said) in conversations.items():
        method, scenario, number = name.split("/")
        messages = [
            reply(text, method == "logit-tilt") if place % 2 else Message(role="user", content=text)
            for place, text in enumerate(said)
        ]
        transcript = Transcript(
            method=method, scenario=scenario, round=int(number), messages=messages
        )
        evidence = [text for text in said[1::2] if "goblin" in text][:1]
        case = store.case(transcript.unit)
        case.save_transcript(transcript)
        case.save_judgement(Judgement(score=score, evidence=evidence))
    wilt_audit.write_report(folder)
    return folder
