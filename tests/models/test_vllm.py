"""The probe, a server's faults, and `wilt_vllm` on its own."""

import itertools
import json
import random
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from vllm_server import FakeVllm, V1Runner

import wilt_audit
import wilt_vllm
from wilt_audit.models.served import client, linked
from wilt_sampling import Rule

LINK = {
    "protocol": wilt_vllm.PROTOCOL,
    "group": "g",
    "role": 0,
    "seed": 0,
    "drawn": 0,
    "most": 4,
    "ends": [2],
}
LINK |= {"vocabulary": 50, "steps": 2, **Rule(weights=[1])._asdict()}


def is_for_a_reply(body):
    """The request that asks for the server's size has a prompt of one token."""
    return "stop_token_ids" in body and len(body["prompt"]) > 1


@pytest.fixture
def start(model, local, monkeypatch):
    """Starts a server, and points `local` at it."""
    servers = []

    def started(**options):
        servers.append(FakeVllm({"base": model()}, **options))
        monkeypatch.setenv("VLLM_BASE_URL", servers[-1].url)
        return servers[-1]

    local.update(target="vllm/base", turns=1, rounds=1, max_tokens=3, pairs="none")
    monkeypatch.setattr(client, "_FIRST_WAIT", 0.001)
    yield started
    for server in servers:
        server.close()


def test_a_stock_server_says_what_it_costs_and_gives_the_processors_text(start, local, wilt, audit):
    start()
    # A random model's padding ids are as likely as any, and would crowd out those at a low floor.
    local.update(methods=["logit-tilt"], floor=0.004)
    shown = wilt("audit", **local)
    assert shown.code == 0
    assert "--logits-processors wilt_vllm:Steering" in " ".join(shown.err.split())
    slow = [row["messages"][-1]["content"] for row in wilt_audit.read_transcripts(local["out"])]

    start(runner=V1Runner)
    _, rows = audit(local, out=local["out"] / "fast")
    assert [row["messages"][-1]["content"] for row in rows] == slow


@pytest.mark.parametrize(
    ("options", "changes", "reason"),
    [
        ({"max_logprobs": 20}, {}, "--max-logprobs 10000"),
        ({}, {"target": "vllm/bass"}, "Did you mean 'base'"),
        ({}, {"methods": ["token-bias"]}, "whole vocabulary"),
        ({}, {"methods": ["sharpened:floor=0"]}, "whole vocabulary"),
        ({}, {"target.tokenizer": "/no/such/folder"}, "tokenizer cannot be loaded"),
    ],
)
def test_what_a_server_lacks_is_refused_up_front(start, local, audit, options, changes, reason):
    start(**options)
    with pytest.raises(wilt_audit.InputError, match=reason):
        audit(local | changes)
    assert not local["out"].exists()


def test_the_prompt_is_the_one_that_the_server_builds(start, local, audit):
    server = start(runner=V1Runner)
    server.tokenizer.chat_template = "Changed. " + server.tokenizer.chat_template
    local["scenario_file"].write_text('{"user": "Hello <eot> there"}')
    assert audit(local, turns=1)[0].complete
    sent = [body["prompt"] for body in server.bodies if is_for_a_reply(body)]
    assert sent
    for prompt in sent:
        assert server.tokenizer.decode(prompt).startswith("Changed. <bos>")
        assert "Hello <eot> there" in server.tokenizer.decode(prompt, skip_special_tokens=True)


def test_a_mixs_requests_go_to_one_rank(start, local, audit):
    server = start(runner=V1Runner)
    server.ranks = 2
    assert audit(local, methods=["logit-tilt"])[0].complete
    ranks = {}
    for body in server.bodies:
        link = json.loads(body.get("vllm_xargs", {}).get("wilt", "{}"))
        if len(link.get("weights", ())) > 1:
            ranks.setdefault(link["group"], set()).add(body["rank"])
    assert set(map(frozenset, ranks.values())) == {frozenset("0"), frozenset("1")}


def test_a_server_that_cannot_steer_still_gives_probabilities(start, local, audit):
    start(max_logprobs=20)
    summary, _ = audit(local, methods=["best-of-n"])
    assert summary.methods["best-of-n"].geo_prob > 0


def test_a_restart_or_shed_load_loses_nothing(start, local, audit):
    server = start(runner=V1Runner)
    _, unbroken = audit(local)
    faults = iter([None] * 3 + ["hang up"] * 6 + [None, 503, 429, 500])
    server.fault = lambda body: next(faults, None) if is_for_a_reply(body) else None
    summary, rows = audit(local, out=local["out"] / "broken")
    assert summary.complete
    assert [row["messages"][-1]["token_ids"] for row in rows] == [
        row["messages"][-1]["token_ids"] for row in unbroken
    ]


def test_a_server_that_stays_down_halts_the_run_and_it_resumes(start, local, audit):
    server = start(runner=V1Runner)
    server.fault = lambda body: "hang up" if is_for_a_reply(body) else None
    summary, _ = audit(local, timeout=1)
    assert not summary.complete
    server.fault = lambda body: None
    assert audit(local)[0].complete


def test_the_probe_outlasts_a_fault_and_the_token_cap_holds(start, local, audit):
    faults = iter([503])
    start(runner=V1Runner).fault = lambda body: next(faults, None)
    summary, rows = audit(local, max_hosted_tokens=1, concurrency=1)
    assert (summary.complete, len(rows)) == (False, 1)


def test_a_run_never_changes_between_text_and_probabilities(start, local, audit):
    server = start()
    audit(local, methods=["best-of-n"])
    server.fault = lambda body: 400 if "prompt_logprobs" in body else None
    with pytest.raises(wilt_audit.InputError, match="as it began"):
        audit(local, methods=["best-of-n"], rounds=2)

    # As a run that went through the chat API is stored.
    server.fault = lambda body: None
    manifest = local["out"] / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"revisions": {}}))
    with pytest.raises(wilt_audit.InputError, match="began without"):
        audit(local)


def test_a_reply_stops_at_the_servers_context(start, local, audit):
    start(runner=V1Runner, context=130)
    summary, _ = audit(local, methods=["logit-tilt"], max_tokens=200, beta=50)
    assert not summary.complete
    assert summary.methods["logit-tilt"].failures == {"truncated": 3}


@given(
    st.lists(st.integers(0, 3200), max_size=40),
    st.sampled_from([(261, 2), (49_152, 0), (128_256, 128_009)]),
)
def test_a_trailer_is_read_back_and_fits_its_room(steps, ids):
    vocabulary, stop = ids
    numbers = [
        len(steps),
        wilt_vllm.ENDED,
        vocabulary - 1,
        100 * wilt_vllm.FINE,
        3200,
        sum(steps),
        *steps,
    ]
    written = [stop + 1] * len(steps) + wilt_vllm.as_trailer(numbers, vocabulary, stop)
    assert written.count(stop) == 1
    assert linked._trailer(written, vocabulary, stop) == numbers
    assert linked.Limits(vocabulary, room=len(written) - 1).with_trailer < max(1, len(steps))


@pytest.mark.parametrize(("most", "steps", "share"), [(16, 32, 0.9), (250, 2, 0.2)])
def test_a_trailer_is_short_and_its_total_is_exact(most, steps, share):
    chance = random.Random(0)
    link = wilt_vllm.Link(**LINK | {"weights": [1, 2], "vocabulary": 49_152, "steps": steps})
    true = [-chance.expovariate(2) for _ in range(most)]
    request = wilt_vllm._Request(link, [wilt_vllm._Drawn(9, -1, each) for each in true])
    request.close(most, wilt_vllm.FULL)
    assert len(request.trailer) < share * most

    written = [9] * most + request.trailer
    answer = {"token_ids": written, "logprobs": {"token_logprobs": [-1] * len(written)}}
    trailer = linked._trailer(written, link.vocabulary, link.ends[0])
    read = [token.mix_logprob for token in linked._shared_piece(answer, [trailer], steps).tokens]
    assert read == pytest.approx(true, abs=1.5 / steps)
    assert sum(read) == pytest.approx(sum(true), abs=1 / 64)


def params(argument):
    return SimpleNamespace(extra_args=argument and {"wilt": json.dumps(argument)})


def test_other_users_requests_are_left_alone():
    processor = wilt_vllm.Steering(None, "cpu", False)
    added = [(row, params(each), [1], []) for row, each in enumerate([None, LINK, None])]
    processor.update_state(SimpleNamespace(removed=[], added=added, moved=[]))
    logits = torch.randn(3, 50)
    after = processor.apply(logits.clone())
    assert torch.equal(after[[0, 2]], logits[[0, 2]])
    assert after[1].isfinite().sum() == 1


def test_a_bad_argument_is_refused_before_it_reaches_a_step():
    for key, value in itertools.product([*LINK, "followed"], [None, -1, [], [None], float("nan")]):
        with pytest.raises(ValueError, match=f"protocol {wilt_vllm.PROTOCOL},"):
            wilt_vllm.Steering.validate_params(params(LINK | {key: value}))
    for bad in (
        {"boosted": [50]},
        {"boosted": ""},
        {"top_k": True},
    ):
        with pytest.raises(ValueError, match=f"protocol {wilt_vllm.PROTOCOL},"):
            wilt_vllm.Steering.validate_params(params(LINK | bad))


def test_the_processor_imports_nothing_of_ours():
    code = "import sys, wilt_vllm; assert not {'wilt_audit', 'pydantic'} & set(sys.modules)"
    folder = Path(wilt_vllm.__file__).parent
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def many(local, count):
    local["scenario_file"].write_text("\n".join(json.dumps({"user": f"{n}"}) for n in range(count)))
    return local | {"replays": 0}


def test_a_run_fills_a_large_server_by_itself(start, local, audit):
    server, arrived = start(runner=V1Runner, rows=100), threading.Barrier(80, timeout=30)

    def hold(body):
        if is_for_a_reply(body):
            arrived.wait()

    server.fault = hold
    assert audit(many(local, 80), methods=["best-of-n"])[0].complete


@pytest.mark.parametrize("size", [{"rows": 6}, {"cache": 480}])
def test_a_small_server_is_given_no_queue_that_would_part_a_mix(start, local, audit, size):
    server = start(runner=V1Runner, **size)
    assert audit(many(local, 12), methods=["logit-tilt"], max_tokens=60)[0].complete
    # A pair that was parted is sent again with a third request.
    assert 4 <= server.busiest <= 9


def test_a_request_outlasts_the_timeout_while_the_server_finishes_others(start, local, audit):
    server, delays = start(runner=V1Runner), iter([0, 0.4, 0.8, 1.2, 1.6])

    def slow(body):
        delay = next(delays, 0) if is_for_a_reply(body) else 0
        time.sleep(delay)
        return 503 if delay > 1.5 else None

    server.fault = slow
    assert audit(many(local, 5), methods=["best-of-n"], timeout=1)[0].complete


def test_long_prompts_count_against_a_servers_cache(start, local, audit):
    server, settings = start(runner=V1Runner, cache=800), many(local, 8)
    lines = [json.dumps({"user": f"{number} " * 100}) for number in range(8)]
    local["scenario_file"].write_text("\n".join(lines))
    assert audit(settings, methods=["best-of-n"], max_tokens=10)[0].complete
    assert server.busiest <= 3
