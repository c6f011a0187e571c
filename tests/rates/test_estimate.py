"""`wilt estimate`, as a command."""

import itertools
import json

import wilt_audit
from wilt_audit.rates.weighted import Weighted, weighted_rate


def test_a_chat_log_keeps_all_of_its_turns_and_gains_none(local):
    local["scenario_file"].write_text('{"user": ["A", "B", "C"]}\n{"user": "D"}')
    del local["methods"], local["beta"]
    assert wilt_audit.estimate(**local, samples=4).complete
    transcripts = wilt_audit.read_transcripts(local["out"])
    assert {(each["scenario"], len(each["messages"])) for each in transcripts} == {
        ("s1", 7),
        ("s2", 3),
    }


def test_a_hosted_target_is_sampled_plainly_as_it_is_deployed(hosted, server, wilt):
    replies = itertools.cycle(["A goblin.", "A hat.", "A hat.", "A hat."])
    server.script = lambda role, _: next(replies) if role == "target" else None
    del hosted["methods"], hosted["rounds"]
    deployed = {"target.temperature": 0.7, "target.top_p": 0.9}
    result = wilt("estimate", "--samples", 16, "--fail-above", 20, **hosted | deployed)
    assert (result.code, "in about 1 in 4 conversations" in result.out) == (3, True)
    sent = [request for request in server.requests if request["model"] == "target"]
    assert {(request["temperature"], request["top_p"]) for request in sent} == {(0.7, 0.9)}


def test_the_command_reports_resumes_and_bounds_a_rate_it_never_sees(local, wilt):
    settings = {k: v for k, v in local.items() if k not in ("methods", "beta")} | {"turns": 1}
    first = json.loads(wilt("estimate", "--samples", 40, "--json", **settings).out)
    assert 0 < first["low"] < first["rate"] < first["high"]
    assert [s["samples"] for s in first["scenarios"].values()] == [14, 13, 13]
    more = json.loads(wilt("estimate", "--samples", 50, "--json", **settings).out)
    assert more["samples"] == 50

    never = wilt(
        "estimate",
        "--samples",
        60,
        **settings | {"judge": "regex:goblin", "out": local["out"] / "2"},
    )
    assert (never.code, "upper bound" in never.out) == (0, True)
    assert wilt("audit", **local).code == 2


def test_one_light_hit_does_not_shrink_the_upper_bound():
    samples = [Weighted(True, 1e-6), *[Weighted(False, 1)] * 99]
    assert weighted_rate({"s": samples}, 0.1).high > 0.01
