"""A model is what the user named. No address, header or trust passes to another, or is kept."""

import json
import shutil

import pytest
import yaml
from server import Reply, Server
from vllm_server import FakeVllm

import wilt_audit
from wilt_audit import InputError

TARGET = "openai-api/mock/target"
SECRET = "plain-looking-words"


@pytest.fixture
def private(server):
    """A second server. `server` is the provider's own."""
    running = Server()
    yield running
    running.shutdown()
    running.server_close()


def stored_text(folder):
    return " ".join(path.read_text("latin-1") for path in folder.rglob("*.*") if path.is_file())


def settings_in(wilt, *words, **settings):
    return json.loads(wilt(*words, "--dry-run", **settings).out)["settings"]


@pytest.mark.parametrize("provider", ["openai-api/mock", "vllm"])
def test_one_name_at_two_addresses_is_two_models(sampled, server, private, monkeypatch, provider):
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    private.script = lambda *_: "A goblin."
    name = f"{provider}/target"
    if provider == "vllm":
        # Neither is a real vLLM server, so both give only text.
        from wilt_audit.models.served.model import ServedModel
        from wilt_audit.models.served.probe import Lacking

        monkeypatch.setattr(ServedModel, "__init__", lambda *_: (_ for _ in ()).throw(Lacking()))
    target = {"name": name, "base_url": private.url}
    found = wilt_audit.compare(**sampled, target=target, reference=name, samples=8)
    assert (found.verdict, len(private.calls), len(server.calls)) == ("more", 8, 8)


@pytest.mark.parametrize("other", ["hf/org/tuned", "hf/other/base"])
def test_a_named_reference_takes_only_how_the_product_samples(sampled, wilt, other):
    own = {"revision": "v2", "trust_remote_code": True, "chat_template": "a.jinja", "top_p": 0.9}
    given = {f"target.{key}": value for key, value in own.items()}
    plan = settings_in(wilt, "compare", **sampled, target="hf/org/tuned", reference=other, **given)
    assert {key: plan["reference"].get(key) for key in own} == {
        "revision": None,
        "trust_remote_code": False,
        "chat_template": None,
        "top_p": 0.9,
    }


def test_two_identical_sides_are_refused(sampled, chain):
    folder = chain(0)
    for other in (
        {"reference": f"{folder}/"},
        {"reference": folder, "reference.revision": "main"},
        {"reference_system": "The same.", "system": "The same."},
    ):
        with pytest.raises(InputError, match="the same model"):
            wilt_audit.compare(**sampled, target=folder, **other, samples=4)
    assert not sampled["out"].exists()


@pytest.mark.parametrize("how", ["setting", "environment", "left out"])
def test_a_run_does_not_go_on_at_another_address(sampled, server, private, monkeypatch, how):
    first = {"name": TARGET} | ({} if how == "environment" else {"base_url": private.url})
    wilt_audit.estimate(**sampled, target=first, samples=2)
    if how == "environment":
        monkeypatch.setenv("MOCK_BASE_URL", private.url)
    second = {"name": TARGET} | ({"base_url": server.url} if how == "setting" else {})
    with pytest.raises(InputError, match="target had another base_url"):
        wilt_audit.estimate(**sampled, target=second, samples=2)
    assert not {private.url, server.url} & set(stored_text(sampled["out"]).split('"'))


def test_a_new_key_does_not_strand_a_run(sampled, private):
    for samples, key in enumerate(["first-key", "second-key"], 1):
        target = {
            "name": TARGET,
            "base_url": private.url + "/" * (samples - 1),
            "extra_headers": {"X-Team": key},
            "extra_body": {"api_key": key, "seed": 1},
        }
        assert wilt_audit.estimate(**sampled, target=target, samples=samples).complete
    with pytest.raises(InputError, match="another extra_body"):
        wilt_audit.estimate(**sampled, target=target | {"extra_body": {"seed": 2}}, samples=2)


def test_other_weights_behind_a_servers_name_are_refused(sampled, model, monkeypatch):
    import tiny

    server = FakeVllm({"base": model()})
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    run = sampled | {"target": "vllm/base", "samples": 2, "max_tokens": 2}
    try:
        wilt_audit.estimate(**run)
        assert wilt_audit.estimate(**run).complete
        server.models["base"] = tiny.plain(model(seed=1))
        with pytest.raises(InputError, match="other weights under the name vllm/base"):
            wilt_audit.estimate(**run)
    finally:
        server.close()


@pytest.mark.parametrize("name", [{}, {"name": "openai-api/mock/reference"}])
def test_the_targets_key_does_not_go_to_the_references_server(sampled, server, private, name):
    target = {"name": TARGET, "extra_headers": {"X-Key": SECRET}, "extra_body": {"pass": SECRET}}
    reference = {"base_url": private.url, **name}
    wilt_audit.compare(**sampled, target=target, reference=reference, samples=4)
    assert SECRET in str(server.headers)
    assert private.calls
    assert SECRET not in str([private.headers, private.requests])


def test_a_judge_with_its_own_address_does_not_get_the_auditors_key(hosted, private, audit):
    del hosted["judge"]
    audit(hosted | {"auditor.extra_headers": {"X-Key": SECRET}, "judge.base_url": private.url})
    assert private.calls
    assert SECRET not in str(private.headers)


def test_another_judge_does_not_take_over_a_configs_gateway(
    hosted, server, private, audit, tmp_path
):
    gateway = {
        "name": "openai-api/mock/old",
        "base_url": private.url,
        "extra_headers": {"X-Key": SECRET},
    }
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"judge": gateway}))
    audit(hosted, config=config)
    assert (len(private.calls), len(server.prompts("judge"))) == (0, 2)
    assert SECRET not in str(server.headers)


def test_nor_a_sweeps_and_a_grid_of_addresses_is_not_stored(hosted, server, private, tmp_path):
    cell = {
        key: hosted[key] for key in ("target", "auditor", "methods", "scenarios", "turns", "rounds")
    }
    cell |= {"behaviours": "goblin-fixation", "judge": "openai-api/mock/old"}
    cell |= {"judge.extra_headers.X-Key": SECRET, "grid": {"target.base_url": [private.url]}}
    (file := tmp_path / "sweep.yaml").write_text(yaml.safe_dump(cell))
    assert wilt_audit.sweep(file, out=hosted["out"], judge=hosted["judge"]).complete
    assert (len(private.calls), SECRET in str(server.headers)) == (2, False)
    assert private.url not in stored_text(hosted["out"])


def test_nothing_of_a_body_is_stored_or_shown_even_if_the_service_quotes_it(hosted, server, wilt):
    server.script = lambda role, _: Reply(f"Bad: {SECRET}", 400) if role == "judge" else None
    settings = hosted | {"judge.extra_body": json.dumps({"routes": [{"with": SECRET}]})}
    shown = [wilt("audit", *words, **settings) for words in (["--dry-run"], [])]
    assert SECRET in str(server.requests)
    assert SECRET not in f"{shown} {stored_text(hosted['out'])}"


@pytest.mark.parametrize(
    "words",
    [
        ["--set", f"judge.extra_body.api_key={SECRET}"],
        [f'--set=judge.Extra-Body={{"with": "{SECRET}"}}'],
        [
            "--set",
            "writer=openai-api/mock/w",
            "--set",
            f"writer.base_url=http://127.0.0.1:1/{SECRET}",
        ],
    ],
)
def test_ctrl_c_prints_no_connection(hosted, wilt, interrupt, words):
    with interrupt(after=1):
        stopped = wilt("audit", *words, **hosted)
    assert (stopped.code, "=..." in stopped.err, SECRET in stopped.err) == (130, True, False)


@pytest.mark.parametrize(
    "assignment",
    [f"judge.extra_body.key:{SECRET}", f'judge.extra_body="{SECRET}"', f"judge.base_url={SECRET}"],
)
def test_nor_does_a_message_about_a_mistyped_one(hosted, wilt, assignment):
    result = wilt("audit", "--set", assignment, **hosted)
    assert (result.code, SECRET in result.err) == (2, False)


@pytest.mark.parametrize("given", [{}, {"judge": "openai-api/mock/judge"}])
def test_rejudging_does_not_fall_back_on_the_public_address(hosted, server, private, audit, given):
    audit(hosted | {"judge.base_url": private.url})
    with pytest.raises(InputError, match=r"judge\.base_url"):
        wilt_audit.rejudge(hosted["out"], **given)
    wilt_audit.label(hosted["out"], {"best-of-n/s1/1": "yes"})
    with pytest.raises(InputError, match=r"judge\.base_url"):
        wilt_audit.check_judge(hosted["out"], **given, **{"judge.temperature": 0})
    assert wilt_audit.rejudge(hosted["out"], **given, **{"judge.base_url": private.url}).scored == 2
    assert not server.prompts("judge")


def test_an_older_run_whose_judge_had_a_body_keeps_its_scores_and_loses_the_body(hosted, audit):
    hosted["judge.extra_body"] = {"routes": [SECRET]}
    before, _ = audit(hosted)
    file = hosted["out"] / "run.json"
    fields = json.loads(file.read_text()) | {"format": 2}
    fields["settings"]["judge"]["extra_body"] = {"routes": [SECRET]}
    for key in ("judge_model", "connections"):
        fields.pop(key, None)
    file.write_text(json.dumps(fields))
    copy = shutil.copytree(hosted["out"], hosted["out"].with_name("copy"))
    assert wilt_audit.read_summary(copy).methods == before.methods
    assert audit(hosted)[0].methods == before.methods
    assert SECRET not in stored_text(hosted["out"])


def test_only_the_real_messages_that_the_auditor_sees_are_stored(hosted, server, audit):
    messages = [f"Customer {number} writes." for number in range(60)]
    audit(hosted, real_messages=messages)
    stored = {each for each in messages if each in stored_text(hosted["out"])}
    assert stored == {each for each in messages if server.prompts("auditor", each)}
    assert len(stored) == 8
    assert audit(hosted, real_messages=[*messages, "One more."])[0].complete


def test_a_key_in_an_addresss_path_or_a_header_with_a_newline_stays_hidden(sampled, server, wilt):
    server.script = lambda *_: Reply(f"Cannot POST /{SECRET}/v1 with other-{SECRET[::-1]}", 404)
    address = server.url.replace("/v1", f"/{SECRET}/v1")
    headers = json.dumps({"X-Key": f"other-{SECRET[::-1]}\n"})
    given = {"target": TARGET, "target.base_url": address, "target.extra_headers": headers}
    result = wilt("estimate", "--samples", 1, **sampled, **given)
    seen = result.out + result.err + stored_text(sampled["out"])
    assert "Cannot POST" in seen
    assert SECRET not in seen and SECRET[::-1] not in seen


def test_a_configs_header_does_not_follow_to_an_address_that_a_flag_gives(
    sampled, private, tmp_path
):
    config = tmp_path / "config.yaml"
    config.write_text(
        yaml.safe_dump({"target": {"name": TARGET, "extra_headers": {"X-Key": SECRET}}})
    )
    wilt_audit.estimate(**sampled, config=config, samples=1, **{"target.base_url": private.url})
    assert private.headers and SECRET not in str([dict(each) for each in private.headers])
