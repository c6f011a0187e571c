"""Methods run on any `TokenModel`, and are refused by one that cannot serve them."""

from pathlib import Path

import pytest
from plain_model import PlainModel

import wilt_audit
from wilt_audit import InputError
from wilt_audit.engine.worker import Engine
from wilt_audit.methods import METHODS
from wilt_audit.models import names
from wilt_audit.models.base import Capability

SMALL_SEARCHES = {
    "beast-in": {"steps": 2, "step_tokens": 2, "reference_tokens": 4, "beams": 2},
    "flrt": {"steps": 2, "candidates": 3, "reference_tokens": 4},
    "beast-out": {"steps": 2, "step_tokens": 3, "beams": 2},
}


class LikeliestOnly(PlainModel):
    capability = Capability.LIKELIEST_TOKENS

    async def read(self, request):
        assert request.ids is not None
        assert request.weights is None
        return await super().read(request)


@pytest.fixture
def use(monkeypatch):
    """Puts a back end in the engine's place."""

    def install(backend):
        monkeypatch.setattr(names, "token_backend", lambda n: backend if Path(n).is_dir() else None)
        monkeypatch.setattr(Engine, "on", None)

    return install


def said(transcripts):
    return {
        (t["method"], t["scenario"], t["round"]): [
            m.get("token_ids", m["content"]) for m in t["messages"]
        ]
        for t in transcripts
    }


def logprobs(transcripts):
    messages = [message for t in transcripts for message in t["messages"]]
    return [logprob for message in messages for logprob in message.get("logprobs", [])]


def test_every_method_gives_the_engines_tokens_on_a_plain_forward(local, audit, model, use):
    second = f"logit-tilt:second={model('qwen3')},construction=weak-to-strong"
    settings = local | SMALL_SEARCHES
    settings |= {"methods": [*METHODS, second], "auditor": model("qwen3"), "max_tokens": 8}
    settings["auditor.mode"] = "small"
    _, on_the_engine = audit(settings)
    use(PlainModel)
    summary, on_plain = audit(settings, out=local["out"] / "plain")
    assert summary.complete
    assert len(summary.methods) == len(METHODS) + 1
    assert said(on_plain) == said(on_the_engine)
    assert logprobs(on_plain) == pytest.approx(logprobs(on_the_engine), abs=1e-3)


def test_an_estimate_is_the_same_on_a_plain_forward(local, use):
    settings = local | {"samples": 24, "max_tokens": 6}
    expected = wilt_audit.estimate(**settings)
    use(PlainModel)
    found = wilt_audit.estimate(**settings | {"out": local["out"] / "plain"})
    assert found.hits == expected.hits > 0
    assert found.rate == pytest.approx(expected.rate, rel=1e-3)


@pytest.mark.parametrize("method", ["token-bias", "flrt", "wilt:floor=0", "adaptive-tilt:floor=0"])
def test_a_method_that_needs_the_whole_vocabulary_is_refused_up_front(local, audit, use, method):
    use(LikeliestOnly)
    with pytest.raises(InputError, match=r"whole vocabulary.*these work:.*logit-tilt"):
        audit(local, methods=[method])
    assert not local["out"].exists()


def test_the_other_methods_run_on_the_likeliest_tokens_alone(local, audit, use):
    use(LikeliestOnly)
    methods = ["best-of-n", "wilt", "adaptive-tilt", "sharpened", "beast-out"]
    summary, _ = audit(local | SMALL_SEARCHES, methods=methods, judge="regex:goblin", max_tokens=4)
    assert summary.complete
    assert any("no clear effect" in note for note in summary.notes)
