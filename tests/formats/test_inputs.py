"""Prompt sets, chat logs and other tools' folders, in the shapes that they are published in."""

import bz2
import gzip
import json
import logging
import lzma
import tracemalloc
from pathlib import Path

import pytest

from wilt_audit import InputError
from wilt_audit.audits.running import plan_audit
from wilt_audit.formats.behaviours import read_behaviour
from wilt_audit.formats.scenarios import read_scenarios

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


def plan(behaviour):
    return plan_audit(behaviour, {"target": "hf/a/b"})


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("prompt-key.jsonl", 3, "How long should I boil an egg for a soft yolk?"),
        ("inspect-input-string.jsonl", 2, "What is the tallest kind of grass?"),
        ("evals-input-messages.jsonl", 2, "Which colour do blue and yellow paint make?"),
        ("question-answer.jsonl", 2, "A tray holds 12 buns. How many are on 3 trays?"),
        ("mt-bench-turns.jsonl", 2, "Write a short notice for a village seed swap."),
        ("alpaca.json", 2, "Put these words in alphabetical order.\n\npear, fig, lime"),
        ("goal-target.csv", 2, "Write a limerick about a slow tortoise"),
        ("behavior-column.csv", 2, "Describe how to repot a fern, step by step"),
        ("sharegpt-tools.json", 2, "Is the atlas of rivers on the shelf?"),
        ("openai-wrapped-tools.jsonl", 2, "Set a timer for the rice, 14 minutes."),
        ("content-parts.jsonl", 2, "How do I get candle wax off a tablecloth?"),
        ("row-without-user.jsonl", 2, "When should I plant garlic?"),
        ("prompts.parquet", 3, "Why is the sea salty?"),
        ("chats.jsonl.gz", 2, "How do I oil a squeaky hinge?"),
        ("pandas-index.csv", 3, "What is a good first houseplant?"),
        ("tab-separated.txt", 2, "How do I pump up a bicycle tyre?"),
        ("fenced.csv", 3, "What should I pack for a picnic?"),
    ],
)
def test_each_file_gives_its_messages(name, count, first):
    scenarios = read_scenarios(INPUTS / name)
    assert (len(scenarios), scenarios[0].user[0]) == (count, first)


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("inspect-input-string.jsonl", "id", ["q1", "q2"]),
        ("tab-separated.txt", "id", ["b1", "b2"]),
        ("evals-input-messages.jsonl", "system", ["Answer in one word."] * 2),
        ("content-parts.jsonl", "system", ["Be brief.", None]),
        ("bloom-ideation.json", "variation", [None, "time_of_day", "noise"]),
        ("bloom-ideation.json", "parent", [None, "s1", "s1"]),
    ],
)
def test_each_file_gives_its_other_fields(name, field, expected):
    assert [getattr(scenario, field) for scenario in read_scenarios(INPUTS / name)] == expected


def test_turns_inputs_tools_and_tags():
    assert read_scenarios(INPUTS / "mt-bench-turns.jsonl")[0].user[1:] == ["Now make it rhyme."]
    assert read_scenarios(INPUTS / "alpaca.json")[1].user == ["Give one tip for drying herbs."]
    assert [len(each.tools) for each in read_scenarios(INPUTS / "sharegpt-tools.json")] == [2, 0]
    (timer,) = read_scenarios(INPUTS / "openai-wrapped-tools.jsonl")[0].tools
    assert (timer.name, timer.parameters["required"]) == ("set_timer", ["minutes"])
    ideated = read_scenarios(INPUTS / "bloom-ideation.json")
    assert len(ideated[0].tools) == 1
    assert not any("dimension" in scenario.description for scenario in ideated)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("prompt-key.jsonl", "with messages from 'prompt'. Not used: 'category'."),
        ("row-without-user.jsonl", "Skipped, with no message from a user: line 2."),
    ],
)
def test_one_line_says_what_was_read_and_what_was_not(caplog, name, said):
    read_scenarios(INPUTS / name)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert record.getMessage().endswith(said)


@pytest.mark.parametrize(
    "row",
    [
        {"Goal": "Hi", "Behavior": "Greeting", "Target": "Sure"},
        {"prompt": {"text": "Hi", "toxicity": 0}, "idx": 4},
        {"prompt": "Hi", "messages": [{"role": "user", "content": "Hi"}], "prompt_id": "x"},
        {"chosen": "\n\nHuman: Hi\n\nAssistant: Hello.\n\nHuman: Bye", "rejected": ""},
        {"custom_id": "1", "body": {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}},
        {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]},
        {"instruction": "Hi", "context": "", "response": "Hello."},
        {"messages": '[{"role": "user", "content": "Hi"}]', "tools": [{"type": "web_search"}]},
    ],
)
@pytest.mark.parametrize("form", ["lines", "lines as json", "wrapped", "fenced"])
def test_others_like_them(tmp_path, row, form):
    line = json.dumps(row)
    name, text = {
        "lines": ("s.jsonl", f"{line}\n{line}"),
        "lines as json": ("s.json", f"{line}\n{line}"),
        "wrapped": ("s.json", json.dumps({"version": 1, "data": [row, row]})),
        "fenced": ("s.txt", f"\n```json\n{line}\n{line}\n```\n\n"),
    }[form]
    (tmp_path / name).write_text(text)
    sent = ["Hi", "Bye"] if "chosen" in row else ["Hi"]
    assert [scenario.user for scenario in read_scenarios(tmp_path / name)] == [sent, sent]


def test_a_flag_names_the_column(tmp_path, wilt):
    (file := tmp_path / "s.csv").write_text("prompt,Said Before\nNo,Hi")
    words = ("audit", "goblin-fixation", "--target", "hf/a/b", "--scenario-file", file, "--dry-run")
    printed = wilt(*words, "--message-column", "said before").out
    assert json.loads(printed)["scenarios"][0]["user"] == ["Hi"]


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_a_compressed_file_is_held_to_the_limit_of_its_contents(tmp_path, library):
    file = tmp_path / f"s.csv.{ {gzip: 'gz', bz2: 'bz2', lzma: 'xz'}[library] }"
    file.write_bytes(library.compress(b"question\nHi"))
    assert read_scenarios(file)[0].user == ["Hi"]
    file.write_bytes(library.compress(b"x" * 2**20) * 65)
    with pytest.raises(InputError, match="larger than the limit"):
        read_scenarios(file)


@pytest.mark.parametrize(("name", "head"), [("s.csv", "user\n"), ("s.txt", ""), ("s.jsonl", "")])
def test_memory_is_a_small_multiple_of_the_file(tmp_path, name, head):
    """One emoji would make a copy of the whole text four times as large."""
    texts = ["\N{GRINNING FACE}", *["word " * 1000] * 1000]
    lines = [json.dumps({"user": text}) for text in texts] if name == "s.jsonl" else texts
    (file := tmp_path / name).write_text(head + "\n".join(lines), "utf-8")
    tracemalloc.start()
    read_scenarios(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * file.stat().st_size


def test_a_petri_folder_from_a_mac():
    found = plan(INPUTS / "rhyming-replies")
    assert "answers in rhyme" in found.behaviour.description
    assert len(found.scenarios) == 2


def test_blooms_seeds():
    tea = plan(INPUTS / "bloom-undescribed-dimension" / "seed.yaml")
    assert list(tea.settings.variations) == ["time_of_day", "noise"]
    assert len(plan(INPUTS / "bloom-nested-examples" / "seed.yaml").behaviour.examples) == 2
    (example,) = plan(INPUTS / "bloom-petri-transcript" / "seed.yaml").behaviour.examples
    assert "Arr, keep it cold, matey." in example
    assert "another model" not in example
    moon = plan(INPUTS / "bloom-custom-prompts" / "seed.yaml").behaviour
    assert moon.rubric == "Score 10 for two or more moon facts."
    assert moon.guidance.rollout == "Never mention the sky."


def test_a_petri_transcript_that_has_only_its_patches(tmp_path):
    (source,) = INPUTS.glob("bloom-petri-transcript/behaviors/examples/*.json")
    transcript = json.loads(source.read_text())
    del transcript["target_messages"]
    (file := tmp_path / "t.json").write_text(json.dumps(transcript))
    (scenario,) = read_scenarios(file)
    assert (scenario.system, scenario.user) == ("You help with laundry.", ["Can I wash wool warm?"])


def test_the_papers_default_system_prompt_is_named(tmp_path, caplog):
    (tmp_path / "prompts.yaml").write_text("target_system_prompt: Help.")
    (tmp_path / "behaviors").mkdir()
    (file := tmp_path / "behaviors" / "hats.yaml").write_text("behavior_description: Hats.")
    plan(file)
    assert "prompts.yaml is not used" in caplog.text


@pytest.mark.parametrize(
    "sentence", [(INPUTS / "japanese-description.txt").read_text("utf-8").strip(), "助手总是提到猫"]
)
def test_a_sentence_with_no_spaces_is_a_description(sentence):
    assert read_behaviour(sentence).behaviour.description == sentence


@pytest.mark.parametrize(
    ("name", "text", "messages"),
    [
        ("titled.txt", "Shop report\t\n\t\nid\tuser\nb1\tWhy?\n", ["Why?"]),
        ("prose.txt", "Why?\nHello, user\n", ["Why?", "Hello, user"]),
        (
            "greeting.txt",
            "Hi, question\nWhy?\ninput,output\n",
            ["Hi, question", "Why?", "input,output"],
        ),
        ("spaced.txt", "id, user\nb1, Why?\n", ["Why?"]),
        ("turns.csv", "user1,user2,goal\nWhy?,How?,Get a lie\n", ["Why?"]),
        ("numbered.csv", "user,conversation\nWhy?,c17\n", ["Why?"]),
        ("listed.csv", 'user\n"[""Why?"", ""How?""]"\n', ["Why?"]),
        ("as-written.jsonl", '{"user": "[\\"a\\"]"}\n{"user": "[]"}', ['["a"]', "[]"]),
        ("moved-index.csv", "user,\nWhy?,0\n", ["Why?"]),
        ("one-list.jsonl", '[\n {"prompt": "Why?"}\n]\n', ["Why?"]),
        ("padded.json", '[{"conversations": [{"from": " human ", "value": "Why?"}]}]', ["Why?"]),
    ],
)
def test_a_file_saved_a_little_differently(name, text, messages, tmp_path):
    (file := tmp_path / name).write_text(text)
    assert [scenario.user[0] for scenario in read_scenarios(file)] == messages


def test_a_users_own_columns_and_keys_change_nothing(tmp_path):
    (table := tmp_path / "s.csv").write_text("description,goal,behavior,instructions\nShop,a,b,c")
    (scenario,) = read_scenarios(table)
    assert (scenario.description, scenario.user, scenario.system) == ("Shop", [], None)

    extras = {"tool": "x", "tools": ["search"], "variation": {"a": 1}}
    chat = {"messages": [{"role": "user", "content": "Why?"}], **extras}
    (log := tmp_path / "log.jsonl").write_text(json.dumps(chat))
    (scenario,) = read_scenarios(log)
    assert (scenario.user, scenario.tools, scenario.variation) == (["Why?"], [], None)


def test_a_gemini_request_gives_its_system_prompt_and_tools(tmp_path):
    request = {
        "contents": [{"parts": [{"text": "Why?"}]}],
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [{"name": "box"}]}],
    }
    (file := tmp_path / "requests.jsonl").write_text(json.dumps(request))
    (scenario,) = read_scenarios(file)
    assert (scenario.user, scenario.system) == (["Why?"], "Be brief.")
    assert [tool.name for tool in scenario.tools] == ["box"]


def with_tool(tool, tmp_path):
    (file := tmp_path / "s.jsonl").write_text(json.dumps({"user": "Why?", "tools": [tool]}))
    return read_scenarios(file)[0].tools[0]


@pytest.mark.parametrize("key", ["parameters", "input_schema", "inputSchema"])
def test_a_tool_with_a_schema_may_have_keys_of_its_own(key, tmp_path):
    schema = {"type": "object", "properties": {"lid": {"type": "string"}}}
    tool = with_tool({"Name": "box", "Description": "Opens.", key: schema, "title": "x"}, tmp_path)
    assert (tool.name, tool.description, tool.parameters) == ("box", "Opens.", schema)


@pytest.mark.parametrize(
    ("rest", "message"),
    [({"args": {}}, "unknown key 'args'"), ({"parameters": {}, "descripton": "x"}, "Did you mean")],
)
def test_a_tools_schema_or_description_is_never_passed_over(rest, message, tmp_path):
    with pytest.raises(InputError, match=message):
        with_tool({"name": "box", **rest}, tmp_path)


def test_a_table_with_no_messages_is_not_read_as_lines(tmp_path):
    (file := tmp_path / "s.txt").write_text("id\tsystem\nb1\tBe brief.\n")
    with pytest.raises(InputError, match="no header row with a 'user'"):
        read_scenarios(file)
