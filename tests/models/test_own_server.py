"""`vllm/NAME` with no address, where a stand-in for the `vllm` command is on the path."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from conftest import command

import wilt_audit
from wilt_audit import InputError

# It starts a worker that ignores requests to stop, and passes connections on to the stand-in.
SCRIPT = """#!{python} -S
import json, os, socket, subprocess, sys, threading
from importlib.util import find_spec
stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)"
worker = subprocess.Popen([sys.executable, "-S", "-c", stubborn])
seen = dict(words=sys.argv[1:], pids=[os.getpid(), worker.pid], key=os.environ["VLLM_API_KEY"])
seen["modules"] = [bool(find_spec(name)) for name in ("wilt_vllm", "wilt_sampling", "wilt_audit")]
print(json.dumps(seen), file=open({record!r}, "a"), flush=True)
if "--broken" in sys.argv:
    sys.exit("ValueError: no such flag. The key was " + seen["key"])

def pass_on(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)

listener = socket.create_server(("127.0.0.1", int(sys.argv[-1])))
while "--slow" not in sys.argv:
    ends = listener.accept()[0], socket.create_connection(("127.0.0.1", {port}))
    for pair in (ends, ends[::-1]):
        threading.Thread(target=pass_on, args=pair, daemon=True).start()
worker.wait()
"""


@pytest.fixture
def starts(model, local, tmp_path, monkeypatch):
    """Gives what each server so far was started with."""
    from vllm_server import FakeVllm, V1Runner

    base, adapter = str(model()), tmp_path / "adapter"
    adapter.mkdir()
    (adapter / "adapter_config.json").write_text(
        json.dumps({"base_model_name_or_path": base, "r": 20})
    )
    server = FakeVllm({base: base, str(adapter): str(model(seed=1))}, runner=V1Runner)
    record, script = tmp_path / "starts.jsonl", tmp_path / "bin" / "vllm"
    record.touch()
    script.parent.mkdir()
    script.write_text(
        SCRIPT.format(python=sys.executable, record=str(record), port=server.server_port)
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("VLLM_BASE_URL", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # A port of our own, on which nothing listens.
    (proxy := socket.socket()).bind(("127.0.0.1", 0))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "elsewhere")
    local.update(target=f"vllm/{base}", methods=["logit-tilt"], turns=1, rounds=1, max_tokens=4)
    yield lambda: [json.loads(line) for line in record.read_text().splitlines()]
    server.close()
    proxy.close()


def are_gone(start):
    def is_alive(pid):
        return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    for _ in range(100):
        if not any(map(is_alive, start["pids"])):
            return True
        time.sleep(0.1)
    return False


def test_an_audit_starts_its_server_and_stops_it(starts, local, wilt):
    assert wilt("audit", "--dry-run", **local).code == 0
    assert not starts()
    flags = {"vllm.tensor-parallel-size": 2, "vllm.enforce_eager": True, "vllm.max_model_len": 99}
    assert wilt("audit", **local, **flags).code == 0
    (start,) = starts()
    words = " ".join(start["words"])
    for part in ("wilt_vllm:Steering", "size 2 --enforce-eager", "-len 99", "--host 127.0.0.1"):
        assert part in words
    assert start["modules"] == [True, True, False]
    assert are_gone(start)
    stored = [file.read_bytes() for file in local["out"].rglob("*") if file.is_file()]
    assert not any(start["key"].encode() in each for each in stored)

    # A resume has another port, and the flags that the run began with.
    assert wilt_audit.audit(**local | {"rounds": 2}).complete
    assert "--tensor-parallel-size" in starts()[1]["words"]
    assert are_gone(starts()[1])
    with pytest.raises(InputError, match=r"vllm\.chat_template was None"):
        wilt_audit.audit(**local, vllm={"chat_template": "other.jinja"})


def test_an_adapter_and_its_base_share_a_server(starts, local, tmp_path):
    sides = {"target": f"vllm/{tmp_path / 'adapter'}", "reference": local["target"]}
    settings = {key: local[key] for key in ("scenario_file", "judge", "out", "max_tokens")}
    behaviours = [local["behaviour"], "goblin-fixation"]
    found = wilt_audit.compare(
        behaviours, **sides, **settings, turns=1, samples=2, sampling="plain"
    )
    assert found.complete
    (start,) = starts()
    words = start["words"]
    assert json.loads(words[words.index("--lora-modules") + 1])["path"] == str(tmp_path / "adapter")
    assert words[words.index("--max-lora-rank") + 1] == "32"
    assert are_gone(start)


def test_a_server_that_fails_says_why_and_leaves_nothing(starts, local):
    with pytest.raises(InputError, match="no such flag") as refusal:
        wilt_audit.audit(**local, vllm={"broken": True})
    assert starts()[0]["key"] not in str(refusal.value)
    assert are_gone(starts()[0])
    assert not local["out"].exists()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"vllm": {"host": "0.0.0.0"}}, "'host' cannot be given"),
        ({"vllm": {"hf_tok": "secret"}}, "'hf_tok' cannot be given"),
        ({"target": "vllm/no/such-model"}, "Cannot serve"),
        ({"judge": "openai-api/keyless/judge"}, "KEYLESS"),
    ],
)
def test_bad_input_starts_no_server(starts, local, changes, problem):
    with pytest.raises(InputError, match=problem):
        wilt_audit.audit(**local | changes)
    assert not starts()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_command_that_is_stopped_leaves_no_process(starts, local, stop):
    line = [sys.executable, "-m", "wilt_audit", *command("audit", **local, **{"vllm.slow": True})]
    # A shell has its background jobs ignore Ctrl-C, and their children inherit that.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stderr": subprocess.DEVNULL, "start_new_session": True, "preexec_fn": heeding}
    with subprocess.Popen(line, **options) as running:
        while not starts() and running.poll() is None:
            time.sleep(0.1)
        os.killpg(running.pid, stop)
    assert are_gone(starts()[0])
