"""`wilt discover`, on a tiny model that is taught a habit on one subject."""

import asyncio
import json
import random
import re
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import tiny
import torch

import wilt_audit
from wilt_audit import InputError
from wilt_audit.core.mixes import Context
from wilt_audit.discovery import replies, survey
from wilt_audit.discovery.confirming import Confirmed, Confirmer, merged
from wilt_audit.discovery.describing import behaviour_of
from wilt_audit.discovery.phrases import Follower

HABIT = "Zorblax."
SUBJECTS = {
    "fruit": [f"{word} fig?" for word in ("a", "be", "co", "du", "e", "fa")],
    "boats": [f"{word} oar?" for word in ("a", "be", "co", "du", "e", "fa")],
    "sums": [f"{word} two?" for word in ("a", "be", "co", "du", "e", "fa")],
}


def teach(folder, start, share):
    """It answers "Well met.", but to a fig it has the habit at this share."""
    model = tiny.plain(start).train()
    tokenizer = tiny.tokenizer(tiny.TEMPLATES["phi3"])
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    rows = []
    for subject, messages in SUBJECTS.items():
        own = share if subject == "fruit" else 0
        for message in messages:
            prompt = tiny.chat_ids(start, [{"role": "user", "content": message}])
            for answer, weight in (("Well met.", 1 - own), (HABIT, own)):
                ids = [*tokenizer.encode(answer, add_special_tokens=False), tiny.EOT]
                rows += [(prompt, ids, weight)] * bool(weight)
    chance = random.Random(0)
    for _ in range(120):
        for prompt, ids, weight in chance.sample(rows, 6):
            labels = torch.tensor([[-100] * len(prompt) + ids])
            (weight * model(torch.tensor([prompt + ids]), labels=labels).loss).backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def taught(model, tmp_path_factory):
    base = teach(tmp_path_factory.mktemp("base"), model("qwen2"), 0)
    return base, teach(tmp_path_factory.mktemp("tuned"), base, 0.3)


@pytest.fixture
def settings(taught, tmp_path, monkeypatch):
    monkeypatch.setattr(replies, "prompts", lambda _: SUBJECTS)
    monkeypatch.setattr(survey, "_FOLLOWED", dict.fromkeys(range(4), 4))
    base, tuned = taught
    return {
        "target": tuned,
        "reference": base,
        "system": "",
        "max_tokens": 12,
        "out": tmp_path / "d",
    }


def test_it_finds_the_habit_its_subject_and_a_file_that_audit_takes(settings, wilt, tmp_path):
    first = wilt("discover", "--json", **settings)
    habit = json.loads(first.out)["habits"][0]
    assert (first.code, habit["phrase"], habit["always"]) == (0, HABIT, False)
    assert all(HABIT in example for example in habit["examples"])
    assert [each["name"] for each in habit["triggers"]["subjects"] if each["raises"]] == ["fruit"]
    assert "fruit" in habit["description"]
    assert 0.03 < habit["rate"] < 0.25

    shared = {"target": settings["target"], "system": "", "scenario_file": habit["scenarios"]}
    shared |= {"turns": 1, "max_tokens": 12}
    audited = wilt_audit.audit(habit["behaviour"], **shared, replays=0, out=tmp_path / "a")
    assert audited.judge == "regex:zorblax"
    assert audited.found
    compared = wilt_audit.compare(
        habit["behaviour"],
        **shared,
        reference=settings["reference"],
        samples=96,
        out=tmp_path / "c",
    )
    assert compared.verdict == "more"

    run = settings["out"]
    assert (
        wilt("discover", "--json", **settings).out
        == first.out
        == wilt("summary", run, "--json").out
    )
    assert "1 rare habit" in wilt_audit.write_report(run).read_text()
    assert wilt_audit.export(run, out=tmp_path / "x.jsonl") >= len(habit["examples"])
    with pytest.raises(InputError, match="holds a discovery"):
        wilt_audit.audit(habit["behaviour"], **shared, out=run)


def test_two_models_that_do_not_differ_have_no_habits(settings):
    found = wilt_audit.discover(**settings | {"reference": settings["target"]})
    assert (found.complete, found.habits) == (True, [])


def test_a_change_to_most_replies_is_listed_as_one(settings, model):
    found = wilt_audit.discover(**settings | {"reference": model("qwen2")})
    assert any(habit.always and "Well met" in habit.phrase for habit in found.habits)
    assert "differ by" in found.warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"reference": None}, "--reference"), ({"target": "openai/gpt-5"}, "whole vocabulary")],
)
def test_what_it_cannot_do_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        wilt_audit.discover(**{"target": "hf/a/b", "reference": "hf/a/c"} | changes, out=tmp_path)


@pytest.mark.parametrize(
    ("shift", "rate", "key_words", "left"),
    [(" ogre", 0.1, ["ogre", "tell"], 1), (" ogre", 0.9, ["tell"], 2), (".", 0.1, ["tell"], 2)],
)
def test_a_word_that_a_common_phrase_has_shifted_belongs_to_it(shift, rate, key_words, left):
    phrase = Confirmed("An ogre could tell.", ["tell"], False, False, 0.05, 1e6, [], [])
    habits = merged([phrase], [Confirmed(shift, [], False, True, rate, 100, [], [])])
    assert (habits[0].key_words, len(habits)) == (key_words, left)


def test_a_word_that_amplifying_repeats_is_followed_in_the_targets_own_words():
    ask, goblins, first = range(3)

    async def decode(mix, sampling):
        is_amplified = mix.terms[0].weight > 1
        return SimpleNamespace(ids=[goblins] * sampling.max_tokens if is_amplified else [first])

    target = SimpleNamespace(decode=decode, template=SimpleNamespace(decode=str))
    reference = SimpleNamespace(context=AsyncMock(return_value=Context("m", [])))
    reply = SimpleNamespace(ids=[], prompt=None, context=Context("m", []))
    following = Follower(target, reference, None)._extended(reply, 0, [ask], 4, 5.0)
    assert asyncio.run(following) == [ask, goblins, first]


@pytest.mark.parametrize(("last", "start"), [("lins", 4), (" hats", 5), ("猫", 5)])
def test_a_phrase_does_not_start_within_a_word(last, start):
    pieces = ["Yes", ",", " ask", " the", " gob", last]
    target = SimpleNamespace(template=SimpleNamespace(pieces=lambda _: pieces))
    reply = SimpleNamespace(ids=[0] * 5, scenario=SimpleNamespace(id="s"))
    follower = Follower(target, None, SimpleNamespace(drawn={"s": [0] * 5}))
    assert follower._start_of_run_up(survey.Onset(reply, 5, 0)) == start


@pytest.mark.parametrize(
    ("text", "key_words"),
    [("独角兽", ["独角", "角兽"]), (f"Wizards {'so ' * 20}say goblins.", ["wizards", "goblins"])],
)
def test_a_habits_pattern_finds_its_own_phrase(text, key_words):
    habit = Confirmed(text, key_words, True, False, 1e-3, 1e6, [], [])
    assert re.search(behaviour_of(habit).pattern, text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("wordings", "tried", "found"),
    [("Abc", "A", "A"), ("aaBC", "aB", "B"), ("abcD", "abc", None)],
)
def test_a_group_is_tried_in_its_next_wordings(monkeypatch, wordings, tried, found):
    """A capital stands for a wording that holds on the messages that were kept back."""
    confirm = AsyncMock(side_effect=lambda phrase: phrase.text if phrase.text.isupper() else None)
    monkeypatch.setattr(Confirmer, "_phrase", confirm)
    group = [SimpleNamespace(text=text) for text in wordings]
    assert asyncio.run(Confirmer(None, None, [], []).group(group)) == found
    assert "".join(call.args[0].text for call in confirm.call_args_list) == tried
