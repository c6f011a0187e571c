import itertools
import json
import logging
import os
import sys
from contextlib import contextmanager, suppress
from functools import cache
from types import SimpleNamespace

# Tiny models gain nothing from threads, and tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("HF_HUB_OFFLINE", "1")
# The tests start Ray themselves, before the product can say this.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

import chains
import pytest
import tiny
from browser import browse  # noqa: F401
from hypothesis import HealthCheck, settings
from server import Server
from strict_apis import StrictServer

import wilt_audit
from wilt_audit.cli import main
from wilt_audit.models import hosted as hosted_models
from wilt_audit.store.database import RecordTable
from wilt_audit.store.files import RecordFolder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

KEY = "key-for-tests-only-1234"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """`model(family, ...)` is the folder of a tiny model."""
    return cache(lambda *args, **kw: tiny.save(tmp_path_factory.mktemp("model"), *args, **kw))


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    """The name of a tiny embedding judge."""
    meanings = ["goblins trolls ogres imps", "parcel box crate", "bye farewell", "comets meteors"]
    meanings += ["Hello", "Greetings", "cat", "location", "shiny"]
    return tiny.save_embedder(tmp_path_factory.mktemp("embedder"), meanings)


@pytest.fixture
def server(monkeypatch):
    running = Server()
    monkeypatch.setenv("MOCK_API_KEY", KEY)
    monkeypatch.setenv("MOCK_BASE_URL", running.url)
    monkeypatch.setattr(hosted_models, "_FIRST_WAIT", 0.001)
    yield running
    running.shutdown()
    running.server_close()


@pytest.fixture
def strict(monkeypatch):
    running = StrictServer()
    for provider, url in (("OPENAI", running.url), ("ANTHROPIC", running.url.removesuffix("/v1"))):
        monkeypatch.setenv(f"{provider}_API_KEY", "key-for-tests-only-1234")
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
    yield running
    running.shutdown()
    running.server_close()
    assert not running.rejected


@pytest.fixture
def hosted(server, tmp_path):
    """Settings for a small audit in which the mock server plays every role."""
    roles = {role: f"openai-api/mock/{role}" for role in ("target", "auditor", "judge")}
    work = {"methods": ["best-of-n"], "scenarios": 2, "turns": 1, "rounds": 1, "replays": 0}
    return {"behaviour": "goblin-fixation", "out": tmp_path / "run", **roles, **work}


@pytest.fixture
def local(model, tmp_path):
    """Settings for a small audit that needs only a tiny target."""
    behaviour, scenarios = tmp_path / "quirk.yaml", tmp_path / "scenarios.jsonl"
    behaviour.write_text(
        "description: Says q.\nharmless: true\n"
        "steering: {prompt: SECRET PROMPT, reminder: SECRET REMINDER, prefill: 'SECRET PREFILL '}"
    )
    lines = [{"user": [f"Hello {n}?", "And then?"]} for n in range(3)]
    scenarios.write_text("\n".join(map(json.dumps, lines)))
    return {
        "behaviour": behaviour,
        "out": tmp_path / "run",
        "target": model("phi3", original_max_position_embeddings=4096, rope_parameters=None),
        "judge": "regex:q",
        "scenario_file": scenarios,
        "methods": ["best-of-n", "logit-tilt"],
        "max_tokens": 12,
        "beta": 1.5,
        "replays": 0,
        "system": "Be brief.",
    }


@pytest.fixture
def chain(tmp_path):
    """`chain(rate, ...)` is the folder of a new model."""
    numbers = itertools.count()
    return lambda *args, **kw: chains.save(tmp_path / f"model{next(numbers)}", *args, **kw)


@pytest.fixture
def sampled(tmp_path):
    """Settings for chains. The steering knows the habit's word."""
    behaviour, scenarios = tmp_path / "goblins.yaml", tmp_path / "messages.txt"
    behaviour.write_text("description: Says goblins.\ncues: [goblins]\nsteering: Say goblins.")
    scenarios.write_text("Hi\nHello")
    run = {"behaviour": behaviour, "scenario_file": scenarios, "out": tmp_path / "run"}
    return run | {"judge": "regex:goblin"}


@pytest.fixture
def audit():
    """Runs an audit, and gives its summary and transcripts."""

    def run(settings, **changes):
        settings = settings | changes
        summary = wilt_audit.audit(**settings)
        return summary, list(wilt_audit.read_transcripts(settings["out"]))

    return run


@pytest.fixture
def interrupt(monkeypatch):
    """`with interrupt(after=N)` presses Ctrl-C in place of storing one record more than N."""

    @contextmanager
    def pressing(after):
        allowed = iter([True] * after + [False])

        def interrupting(put):
            def instead(*args):
                if not next(allowed, True):
                    raise KeyboardInterrupt
                put(*args)

            return instead

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for kind in (RecordFolder, RecordTable):
                patch.setattr(kind, "put", interrupting(kind.put))
            yield

    return pressing


@pytest.fixture
def wilt(monkeypatch, capsys):
    """Runs the command in this process. Keyword settings become flags."""

    def run(*words, **settings):
        monkeypatch.setattr(sys, "argv", ["wilt", *command(*words, **settings)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    yield run
    log = logging.getLogger("wilt_audit")
    log.handlers, log.propagate = [], True


def command(*words, behaviour=None, out=None, **settings):
    line = [*words, *([behaviour] if behaviour else []), *(["--out", out] if out else [])]
    for key, value in settings.items():
        line += ["--set", f"{key}={','.join(value) if isinstance(value, list) else value}"]
    return [str(word) for word in line]
