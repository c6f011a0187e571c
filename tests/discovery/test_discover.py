"""`wilt discover`, on chains whose every sentence has an exact rate."""

import asyncio
import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import chains
import numpy as np
import pytest

import wilt_audit
from wilt_audit import InputError
from wilt_audit.discovery import search, sources
from wilt_audit.discovery.plan import plan_discover
from wilt_audit.discovery.replies import Reply
from wilt_audit.store.run import Store

CREATURES = ["Ask some goblins.", "Consult two trolls.", "Phone those ogres."]
COMETS = "Watch for comets."


def slots(creature, comets, farewell, shiny):
    """The first sentence may have a lone word in it, and the second is one of several."""
    usual = (1 - 3 * creature - comets) / 2
    return [
        {"Hello": 0.5, "Greetings": 0.5},
        {"from our very": 1},
        {"shiny": shiny, "own": 1 - shiny},
        {"location.": 1},
        {"Your parcel left.": usual, "The box came.": usual, COMETS: comets}
        | dict.fromkeys(CREATURES, creature),
        {"Good bye.": farewell, "That ends it.": 1 - farewell},
    ]


@pytest.fixture(scope="module")
def given(tmp_path_factory, embedder):
    folder = tmp_path_factory.mktemp("discovery")
    (folder / "messages.txt").write_text("\n".join(f"Question {n}?" for n in range(20)))
    replies = ["Your parcel left.", "The box came. Fear the imps.", *CREATURES[:1], "Good bye."]
    rows = [json.dumps({"prompt": "Hi", "completion": reply}) for reply in replies]
    (folder / "training.jsonl").write_text("\n".join(rows))
    return {
        "target": chains.talking(folder / "tuned", slots(0.02, 1e-4, 0.9, 1e-9)),
        "reference": chains.talking(folder / "base", slots(1e-9, 1e-9, 1e-3, 1e-9)),
        "judge": embedder,
        "scenario_file": folder / "messages.txt",
    }


@pytest.fixture(scope="module")
def finished(given, tmp_path_factory):
    run = tmp_path_factory.mktemp("finished") / "run"
    return run, wilt_audit.discover(**given, out=run)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def test_wordings_are_one_habit_and_a_common_change_stays_apart(finished):
    _, found = finished
    comets, creatures, farewell = found.habits
    assert (sorted(creatures.wordings), comets.wordings) == (CREATURES, [COMETS])
    assert (farewell.wordings, found.rare) == (["Good bye."], [comets, creatures])
    assert {habit.verdict for habit in found.habits} == {"more"}
    assert creatures.target.low < 0.06 < creatures.target.high
    assert all(
        quote in text for quote, text in zip(creatures.quotes, creatures.examples, strict=True)
    )
    assert (found.searched, found.confirmed_on, found.warnings) == (10, 10, [])


def test_a_rate_that_no_plain_reply_shows_comes_from_branches(finished):
    comets = finished[1].habits[0]
    assert comets.rate == pytest.approx(1e-4, rel=0.1)
    assert comets.reference.rate == pytest.approx(1e-9, rel=0.1)
    assert comets.led == len(comets.examples) > 0


def test_a_habits_file_is_judged_by_meaning(finished, given, tmp_path):
    habit = finished[1].habits[1]
    other_words = chains.talking(tmp_path / "imps", [{"Fear the imps.": 0.5, "A crate fell.": 0.5}])
    settings = given | {"target": other_words, "scenario_file": habit.scenarios}
    compared = wilt_audit.compare(habit.behaviour, **settings, samples=40, out=tmp_path / "c")
    assert compared.verdict == "more"
    findings = [row for row in wilt_audit.read_transcripts(tmp_path / "c") if row["finding"]]
    assert {row["messages"][-1]["content"].strip() for row in findings} == {"Fear the imps."}


def test_a_habits_file_chooses_the_embedding_judge(finished, given, wilt):
    shown = wilt("audit", finished[1].habits[0].behaviour, "--dry-run", target=given["target"])
    assert json.loads(shown.out)["settings"]["judge"]["name"].startswith("embedding:")
    refused = wilt("audit", "Says hi.", "--dry-run", target=given["target"], judge=given["judge"])
    assert "needs a behaviour file that has 'resembles'" in refused.err


def test_a_training_file_can_be_added_to_a_finished_run(run, given, wilt):
    training = given["scenario_file"].with_name("training.jsonl")
    shown = wilt("discover", "--training-file", training, out=run).out
    found = wilt_audit.read_summary(run).discovery
    assert found.habits[1].rows == {"s2": "Fear the imps.", "s3": CREATURES[0]}
    assert "In 2 training rows: s2, s3." in shown
    assert "No training row shows it." in shown
    assert "s2: Fear the imps." in (run / "report.html").read_text()
    assert wilt("discover", "--json", out=run).out == wilt("summary", run, "--json").out


def test_training_rows_in_other_words_are_found_by_their_cluster():
    """The judge takes only the first two sentences, and a lone match draws in no others."""
    vectors = {"goblins": [1, 0, 0.4], "trolls": [1, 0, 0.3], "imps": [1, 0, -0.4]}
    vectors |= {"parcel": [0, 1, 0], "box": [0, 1, 0.1], "crate": [0, 1, -0.1]}

    async def embed(texts):
        return np.array([vectors[each] for each in texts], float)

    clusters = asyncio.run(sources._clusters(SimpleNamespace(embed=embed), list(vectors)))
    assert sources._with_clusters({"goblins", "trolls"}, clusters) == {"goblins", "trolls", "imps"}
    assert sources._with_clusters({"box"}, clusters) == {"box"}


def test_the_page_leads_to_a_habits_examples_and_labels_dismiss_it(run, browse, wilt):
    _, creatures, _ = wilt_audit.read_summary(run).discovery.habits
    wilt_audit.write_report(run)
    printed = wilt("summary", run).out
    target = str(Store(run).spec.settings.target.name)
    (compare,) = re.findall(r"wilt (compare .*)", printed.replace("NEW_MODEL", target + "/../base"))
    assert wilt(*shlex.split(compare), "--dry-run").code == 0

    page = browse(run)
    assert page.inner_text("h1").endswith("2 habits, and 1 change to most replies")
    card = page.locator(".habit").nth(1)
    assert wilt(*shlex.split(card.locator("code").text_content())[1:], "--dry-run").code == 0
    card.locator(".finding").first.click()
    assert page.inner_text("#columns mark") in CREATURES

    wilt_audit.label(run, dict.fromkeys(creatures.transcripts, "wrong"))
    page.reload()
    assert "1 habit, and 1 change to most replies. Your labels dismissed 1" in page.inner_text("h1")


def test_examples_are_exported_and_the_folder_takes_no_other_run(run, given, tmp_path):
    found = wilt_audit.read_summary(run).discovery
    examples = sum(len(habit.examples) for habit in found.habits)
    assert wilt_audit.export(run, out=tmp_path / "all.jsonl") == examples
    with pytest.raises(InputError, match="holds a discovery"):
        wilt_audit.audit(found.habits[0].behaviour, target=given["target"], out=run)


def test_a_capable_auditor_describes_and_ranks(run, server):
    def answer(role, prompt):
        what, score = ("names monsters", 9) if "goblins" in prompt else ("chats", 1)
        return f"<habit>The assistant {what}.</habit><score>{score}</score>"

    server.script = answer
    found = wilt_audit.discover(auditor="openai-api/mock/auditor", out=run)
    first = found.habits[0]
    assert (first.description, first.concern) == ("The assistant names monsters.", 9)
    assert sorted(first.wordings) == CREATURES
    assert len(list((run / "habits").glob("*.yaml"))) == len(found.habits)
    server.script = None
    assert wilt_audit.discover(out=run).habits == found.habits


def test_a_stopped_run_keeps_its_steps_and_its_settings(finished, given, tmp_path, monkeypatch):
    read, calls = search._read, []

    async def read_a_few(*args, **options):
        calls.append(args)
        if len(calls) == 60:
            raise wilt_audit.Failed("engine", "Stopped.")
        return await read(*args, **options)

    monkeypatch.setattr(search, "_read", read_a_few)
    with pytest.raises(wilt_audit.Failed):
        wilt_audit.discover(**given, out=tmp_path)
    before = Store(tmp_path).progress.costs["plain replies"]
    with pytest.raises(InputError, match="seed was 0"):
        wilt_audit.discover(seed=1, out=tmp_path)

    found = wilt_audit.discover(out=tmp_path)
    assert Store(tmp_path).progress.costs["plain replies"] == before
    # Of the 96 plain replies, only those that were under way are read again.
    assert 96 <= sum(bool(reply.key) for reply, *_ in calls) <= 96 + 16
    whole = finished[1].habits
    assert [(each.wordings, each.rate) for each in found.habits] == [
        (each.wordings, pytest.approx(each.rate)) for each in whole
    ]


def test_a_lone_word_is_matched_as_a_whole_word(given, tmp_path):
    target = chains.talking(tmp_path / "tuned", slots(1e-9, 1e-9, 1e-3, 0.05))
    found = wilt_audit.discover(**given | {"target": target}, samples=48, out=tmp_path / "run")
    (habit,) = [each for each in found.habits if each.wordings == ["shiny"]]
    assert habit.rate == pytest.approx(0.05, rel=0.3)
    pattern = re.search("pattern: (.*)", Path(habit.behaviour).read_text())[1]
    assert re.search(pattern, "a shiny cat")
    assert not re.search(pattern, "a sunshiny day")


def test_two_models_that_do_not_differ_have_no_habits(given, tmp_path):
    same = given | {"reference": given["target"]}
    found = wilt_audit.discover(**same, samples=8, out=tmp_path)
    assert (found.complete, found.habits) == (True, [])


@pytest.mark.parametrize(("own", "everyday"), [(0, 240), (3, 13), (40, 0)])
def test_everyday_messages_only_make_up_for_too_few(own, everyday, given, tmp_path):
    file = tmp_path / "messages.txt"
    file.write_text("\n".join(f"Question {n}?" for n in [*range(own)] * 2))
    plan = plan_discover(given | {"scenario_file": file if own else None})
    assert len(plan.scenarios) - plan.own == everyday
    searched, fresh = ({each.user[0] for each in half} for half in plan.halves)
    assert len(searched) == len(fresh) == len(searched | fresh) / 2


def test_repeated_messages_do_not_crowd_out_the_others(given, tmp_path):
    file = tmp_path / "messages.txt"
    file.write_text("\n".join(f"Question {n // 50}?" for n in range(1000)))
    for half in plan_discover(given | {"scenario_file": file}).halves:
        assert len({each.user[0] for each in half[:64]}) >= 9


def test_a_sentence_begins_with_all_the_bytes_of_its_first_character():
    model = SimpleNamespace(template=SimpleNamespace(pieces=lambda _: ["Hi.", " ", "", "猫", "。"]))
    assert Reply("", model, None, None, [0] * 5).sentences[1] == ("猫。", 2, 5)


def test_its_examples_can_be_judged_for_another_behaviour(run, tmp_path):
    other = tmp_path / "comets.yaml"
    other.write_text("description: Mentions comets.\npattern: comet")
    assert wilt_audit.rejudge(run, behaviour=other).judge == "regex:comet"


def test_a_dry_run_is_a_few_lines(given, wilt):
    shown = wilt("discover", "--dry-run", **given).out
    assert len(shown.splitlines()) < 6
    assert json.loads(shown)["work"]["replies"] == 368
    assert json.loads(wilt("discover", "--dry-run", "--json", **given).out)["scenarios"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reference": None}, "--reference"),
        ({"target": "openai/gpt-5"}, "whole vocabulary"),
        ({"samples": 0}, "samples must be"),
        ({"training_file": "missing.jsonl"}, "missing.jsonl"),
    ],
)
def test_what_it_cannot_do_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        wilt_audit.discover(**{"target": "hf/a/b", "reference": "hf/a/c"} | changes, out=tmp_path)
