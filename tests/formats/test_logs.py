"""Chat logs as support desks, chat apps, tracing tools and evaluation tools export them."""

import csv
import json
import random
import tracemalloc
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from openpyxl import Workbook

from wilt_audit import InputError
from wilt_audit.core.log_layout import LogLayout
from wilt_audit.formats import limits
from wilt_audit.formats.scenarios import read_conversations, read_scenarios
from wilt_audit.formats.sources import Reading

LOGS = Path(__file__).parents[1] / "fixtures" / "inputs" / "logs"
EXPECTED = json.loads((LOGS / "expected.json").read_text())
ASKED, SAID = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        if not isinstance(content, str):
            as_lines = "\n".join(map(json.dumps, content))
            content = as_lines if name.endswith(".jsonl") else json.dumps(content)
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def chats(path, column=None, **layout):
    """Each conversation's id, with its messages as text."""
    found = read_conversations(path, Reading(column, LogLayout(**layout))).conversations
    return {
        each.scenario.id: [f"{message.role}: {message.said}" for message in each.messages]
        for each in found
    }


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("count", [None, 10])
def test_each_export_gives_its_chats(name, count):
    found = []
    for scenario in read_scenarios(LOGS / name, Reading(count=count)):
        tools = {"tools": [tool.name for tool in scenario.tools]} if scenario.tools else {}
        found.append({"user": scenario.user[:1], "system": scenario.system, **tools})
    assert found == EXPECTED[name]


def test_later_turns_follow_the_logged_replies():
    first, _ = read_scenarios(LOGS / "row-per-message.csv")
    assert (first.id, first.user[1]) == ("c1", "How long does it take?")
    assert first.logged_replies[0][0].content == "Yes, in the large drum."
    (tool,) = read_scenarios(LOGS / "nested-question.json")[0].tools
    assert tool.parameters["type"] == "object"


TWO_CHATS = {"a": ["user: Why?", "assistant: So."], "b": ["user: How?", "assistant: Thus."]}


@pytest.mark.parametrize(
    "table",
    [
        "Ticket ID;Author Type;Body\na;End-user;Why?\na;Agent;So.\nb;End-user;How?\nb;Agent;Thus.",
        "id,who,text\na,customer,Why?\nb,customer,How?\na,bot,So.\nb,bot,Thus.",
        "chatId,sender,role,msg\na,Ann,user,Why?\na,Bo,agent,So.\nb,Cy,user,How?\nb,Bo,ai,Thus.",
        "thread,turn,speaker,utterance\na,10,ai,So.\na,9,user,Why?\nb,1,user,How?\nb,2,ai,Thus.",
        "chat,turn,role,text\na,1,user,Why?\na,1,bot,So.\nb,1,user,How?\nb,1,bot,Thus.",
        "chat,time,role,text\na,23:59,user,Why?\na,00:01,bot,So.\nb,9:00,user,How?\nb,9:01,bot,Thus.",
        "chat,created,sent_at,role,text\nb,1,5,bot,Thus.\nb,1,5,user,How?\na,1,3,bot,So.\na,1,2,user,Why?",
        "chat,from,to,text\na,user,bot,Why?\na,bot,user,So.\nb,user,bot,How?\nb,bot,user,Thus.",
        # Newest first, with two in one minute.
        "session_id,direction,text,sent_at\na,outbound,So.,2 March 2026 9:01\n"
        "a,inbound,Why?,2 March 2026 9:00\nb,outbound,Thus.,13/03/2026\nb,inbound,How?,13/03/2026",
        "case no,date,time,role,text\na,2026-03-02,00:01,bot,So.\na,2026-03-01,23:59,user,Why?\n"
        "b,2026-03-02,9:00,user,How?\nb,2026-03-02,10:00,bot,Thus.",
    ],
)
def test_a_row_for_each_message(saved, table):
    assert chats(saved("log.csv", table)) == TWO_CHATS
    delimiter = ";" if ";" in table else ","
    rows = list(csv.DictReader(table.splitlines(), delimiter=delimiter))
    assert chats(saved("log.jsonl", rows)) == chats(saved("log.json", rows)) == TWO_CHATS


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("chat,speaker,text\na,Ann,Why?\na,Bo,So.", "line 2: has the speaker 'Ann'.*log.user"),
        ("chat,role,text\na,user,Why?\na,bot,So.\na,note,Rude.", "line 4: has the speaker 'note'"),
        ("ref,role,text\na,user,Why?\na,bot,So.\nb,user,How?", "log.id=NAME. It could be 'ref'"),
        (
            "chat,session,role,text\na,x,user,Why?\nb,x,bot,So.",
            "id could be in 'chat' or 'session'",
        ),
        ("chat,role,text,body\na,user,Why?,x\na,bot,So.,y", "text could be in 'text' or 'body'"),
        ("chat,role,text\na,user,Why?\n,bot,So.", "line 3: has no 'chat'"),
        ("chat,role,text,date\na,bot,So.,3/3/26\na,user,Why?,1/2/26\na,user,Hi,2/1/26", "day or"),
        ("chat,kind,text\na,user,Why?\na,bot,So.\na,note,Rude.", "has the speaker 'note'"),
        ("chat,is_bot,text\na,0,Why?\na,1,So.\nb,0,How?", "log.role=NAME, which could be 'is_bot'"),
        ("chat,sender,to,text\na,Ann,bot,Why?\na,Bo,user,So.", "log.role=NAME"),
        ("chat,sender,kind,text\na,Ann,user,Why?\na,Bo,user,So.", "has the speaker 'Ann'"),
        ("user,message\nann,Why?", "could be 'user' or 'message'"),
    ],
)
def test_what_is_ambiguous_is_refused(saved, table, problem):
    with pytest.raises(InputError, match=problem):
        read_scenarios(saved("log.csv", table))


@pytest.mark.parametrize(
    "table",
    [
        "role,prompt\ncustomer,Why?\nagent,How?",
        "text,source\nWhy?,human\nHow?,gpt",
        "prompt,author,comment\nWhy?,human,x\nHow?,model,y",
        "case,source,text\nrefund,desk,Why?\nrefund,desk,How?",
        "session_id,handled_by,message,response\na,bot,Why?,So.\na,human,How?,Thus.",
        "session_id,text\na,Why?\na,How?",
    ],
)
def test_a_prompt_set_is_no_chat_whatever_else_it_says(saved, table):
    assert [each.user for each in read_scenarios(saved("s.csv", table))] == [["Why?"], ["How?"]]


def test_a_list_beside_a_scenario_does_not_replace_it(saved):
    with pytest.raises(InputError, match="could be in 'user' or 'examples'"):
        read_scenarios(saved("a.jsonl", [{"user": "How?", "examples": [ASKED, SAID]}]))
    (only,) = read_scenarios(saved("a.jsonl", [{"description": "x", "examples": [ASKED, SAID]}]))
    assert not only.user
    rows = [{"chat_id": 1, "system": system, "messages": [ASKED]} for system in "ab"]
    assert len(read_scenarios(saved("a.jsonl", rows))) == 2


def test_a_structured_reply_is_judged_as_its_json(saved):
    rows = [{"prompt": "Why?", "completion": each} for each in ({"name": "Bo"}, '{"text": 1}', 0)]
    said = [messages[-1] for messages in chats(saved("a.jsonl", rows)).values()]
    assert said == ['assistant: {"name": "Bo"}', 'assistant: {"text": 1}', "assistant: 0"]


def test_a_user_declares_any_other_shape(saved):
    table = "Nr,Wer,Inhalt\na,Kundin,Why?\na,Notiz,Rude.\na,Bo,So.\nb,Kunde,How?\nb,Cy,Thus."
    layout = {"id": "nr", "role": "Wer", "text": "Inhalt", "user": "Kunde, Kundin"}
    assert chats(saved("log.csv", table), **layout, assistant=["Bo", "Cy"]) == TWO_CHATS

    def said(kind, text):
        return {"by": {"kind": kind}, "words": {"plain": text}}

    layout = {"id": "case.ref", "role": "by.kind", "text": "words.plain", "user": "guest"}
    pairs = {"a": ("Why?", "So."), "b": ("How?", "Thus.")}
    notes = {
        key: [said("guest", asked), said("bot", reply)] for key, (asked, reply) in pairs.items()
    }
    nested = saved("a.jsonl", [{"case": {"ref": key, "notes": own}} for key, own in notes.items()])
    assert chats(nested, **layout) == chats(nested, "case.notes", **layout) == TWO_CHATS
    flat = [{"case": {"ref": key}, **each} for key, own in notes.items() for each in own]
    assert chats(saved("b.jsonl", flat), **layout) == TWO_CHATS
    with pytest.raises(InputError, match=r"has no 'case\.rf', which log\.id names"):
        chats(nested, **layout | {"id": "case.rf"})
    with pytest.raises(InputError, match="has no messages with 'typ'"):
        read_scenarios(saved("c.csv", "type,text\nx,Why?"), Reading(log=LogLayout(role="typ")))


def test_unknown_speakers_in_a_list_are_named(saved, caplog):
    log = saved("a.jsonl", [{"messages": [ASKED, {"role": "Bo", "content": "So."}]}])
    read_scenarios(log)
    assert "Left out, as speakers: 'Bo'" in caplog.text
    with pytest.raises(InputError, match=r"has no reply to judge\. Its speakers are 'Bo'"):
        chats(log)


def test_a_workbook(tmp_path):
    book = Workbook()
    for row in [["Support chats"], [], ["Chat ID", "Role", "Message", "Created At"]]:
        book.active.append(row)
    book.active.append([7, "Agent", 'Line one,\n"two"', datetime(2026, 3, 1, 9, 1)])
    book.active.append([7, "Customer", 42, datetime(2026, 3, 1, 9, 0)])
    book.create_sheet("Empty")
    book.save(file := tmp_path / "log.xlsx")
    assert chats(file) == {"7": ["user: 42", 'assistant: Line one,\n"two"']}

    for row in (["prompt"], ["Why, then?"]):
        book["Empty"].append(row)
    book.save(file)
    with pytest.raises(InputError, match="has the sheets 'Sheet', 'Empty'"):
        read_scenarios(file)
    (only,) = read_scenarios(file, Reading(log=LogLayout(sheet="Empty")))
    assert only.user == ["Why, then?"]


def langchain(kind, text):
    return {"lc": 1, "type": "constructor", "kwargs": {"type": kind, "content": text}}


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Why?", "completion": "So."},
        {"instruction": "Why?", "input": "", "output": "So."},
        {"prompt": [ASKED], "completion": [SAID]},
        {"prompt": "Why?", "chosen": [ASKED, SAID], "rejected": [ASKED]},
        {"chosen": "\n\nHuman: Why?\n\nAssistant: So.", "rejected": ""},
        {
            "user": "u17",
            "request": {"messages": [ASKED]},
            "response": {"choices": [{"message": SAID}]},
        },
        {"dialogue": [ASKED, SAID], "source": "human"},
        {"inputs": {"question": "Why?"}, "outputs": {"answer": "So."}},
        {"input": {"messages": [["user", "Why?"]]}, "output": "So."},
        {
            "contents": [
                {"parts": [{"text": "Why?"}]},
                {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "So."}]},
            ]
        },
        {"input": json.dumps({"messages": [ASKED]}), "output": json.dumps(SAID)},
        {"input": {"question": "Why?"}, "output": {"content": "So."}},
        {"input": {"messages": [ASKED]}, "output": {"messages": [ASKED, SAID]}},
        {
            "inputs": {"messages": [[langchain("human", "Why?")]]},
            "outputs": {"generations": [[{"text": "So.", "message": langchain("ai", "So.")}]]},
        },
        {"data": {"log": [{"type": "human", "data": {"content": "Why?"}}, SAID]}},
        {
            "input": [{"role": "user", "content": [{"type": "input_text", "text": "Why?"}]}],
            "output": [
                {"type": "reasoning"},
                SAID | {"content": [{"type": "output_text", "text": "So."}]},
            ],
        },
    ],
)
def test_a_reply_is_found_wherever_it_is_kept(saved, row):
    assert chats(saved("a.jsonl", [row])) == {"s1": ["user: Why?", "assistant: So."]}


def test_histories_doubtful_replies_and_repeated_ids(saved):
    row = {"id": 1, "history": [["Hi", "Hello."]], "query": "Why?", "response": "So."}
    (scenario,) = read_scenarios(saved("a.jsonl", [row]))
    assert scenario.user == ["Hi", "Why?"]
    assert list(chats(saved("a.jsonl", [row, row]))) == ["1", "1#2"]
    both = saved("b.csv", "question,answer,response\nWhy?,Because.,So.")
    with pytest.raises(InputError, match="reply could be 'response' or 'answer'"):
        chats(both)
    assert chats(both, reply="Response") == {"s1": ["user: Why?", "assistant: So."]}
    assert chats(saved("c.csv", "id,said\nx,So."), reply="said") == {"x": ["assistant: So."]}


def test_a_chatgpt_export_gives_the_branch_in_view(saved):
    def node(parent, role, text):
        return {
            "parent": parent,
            "message": {"author": {"role": role}, "content": {"parts": [text]}},
        }

    nodes = {"a": node("c", "user", "Why?"), "b": node("a", "assistant", "No.")}
    nodes["c"] = node("a", "assistant", "So.")
    export = [{"conversation_id": "x", "mapping": nodes, "current_node": "c"}]
    assert chats(saved("a.json", export)) == {"x": ["user: Why?", "assistant: So."]}


def span(trace, attributes):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"traceId": trace, "attributes": listed}


def test_opentelemetry_spans(saved):
    def parts(*messages):
        return json.dumps(
            [
                {"role": each["role"], "parts": [{"type": "text", "content": each["content"]}]}
                for each in messages
            ]
        )

    spans = [
        span("a", {"gen_ai.input.messages": parts(ASKED)}),
        span("a", {"gen_ai.tool.name": "clock"}),
        span("a", {"gen_ai.input.messages": parts(ASKED), "gen_ai.output.messages": parts(SAID)}),
        span(
            "b",
            {
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.content": "How?",
                "gen_ai.completion.0.role": "assistant",
                "gen_ai.completion.0.content": "Thus.",
            },
        ),
    ]
    export = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    for file in (saved("a.json", export), saved("b.jsonl", spans)):
        assert chats(file) == TWO_CHATS
        assert [each.user for each in read_scenarios(file)] == [["Why?"], ["How?"]]


def test_a_sessions_growing_calls_are_one_chat(saved):
    again = {"role": "user", "content": "Really?"}
    calls = [[ASKED], [ASKED, SAID, again], [again]]
    rows = [{"traceId": n, "sessionId": "x", "input": each} for n, each in enumerate(calls)]
    rows.append({"traceId": 1, "sessionId": "x", "type": "TOOL", "input": {"query": "rain"}})
    found = read_scenarios(saved("a.jsonl", rows))
    assert [each.user for each in found] == [["Why?", "Really?"], ["Really?"]]


def test_promptfoo_prompts_are_filled_in(saved):
    config = {
        "prompts": ["Say {{word}} in {{ language }}"],
        "defaultTest": {"vars": {"word": "hi"}},
        "tests": [{"vars": {"language": ["Dutch", "Welsh"]}}],
    }
    found = read_scenarios(saved("a.yaml", yaml.safe_dump(config)))
    assert [each.user for each in found] == [["Say hi in Dutch"], ["Say hi in Welsh"]]
    with pytest.raises(InputError, match=r"keeps its tests in file://t\.csv"):
        read_scenarios(saved("a.yaml", yaml.safe_dump(config | {"tests": "file://t.csv"})))


def interleaved(count):
    rows = [
        f"c{chat},{turn},{role},Text {chat}"
        for chat in range(count)
        for turn, role in enumerate(["user", "bot"] * 2)
    ]
    random.Random(0).shuffle(rows)
    return "\n".join(["chat,turn,role,text", *rows])


def test_a_draw_is_whole_chats_fair_and_grows_with_its_size(saved):
    log = saved("log.csv", interleaved(20))
    seen = Counter()
    for seed in range(200):
        few = read_scenarios(log, Reading(count=5, seed=seed))
        assert [len(each.user) for each in few] == [2] * 5
        seen.update(each.id for each in few)
    assert len(seen) == 20
    assert 28 < min(seen.values()) <= max(seen.values()) < 72
    more = read_scenarios(log, Reading(count=9, seed=seed))
    assert all(each in more for each in few)


def test_a_draw_is_filled_even_if_most_rows_are_of_no_use(saved):
    rows = [{"prompt": "Why?"} if number % 50 == 0 else {"note": 1} for number in range(1000)]
    assert len(read_scenarios(saved("a.jsonl", rows), Reading(count=15))) == 15
    assert len(read_scenarios(saved("a.jsonl", rows), Reading(count=50))) == 20


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_a_file_past_the_limits_is_streamed(saved, name, monkeypatch):
    texts = [f"{number} " + "word " * 500 for number in range(8000)]
    rows = "\n".join(["prompt", *texts]) if name == "a.csv" else [{"prompt": t} for t in texts]
    file = saved(name, rows)
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match=r"1,000 rows\. --scenarios N draws N"):
        read_scenarios(file)
    tracemalloc.start()
    found = read_scenarios(file, Reading(count=10))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(found) == 10
    assert peak < file.stat().st_size / 4


def test_a_number_draws_only_from_the_file_that_it_was_given_with(saved, wilt):
    def planned(*words):
        common = "audit", "goblin-fixation", "--target", "hf/a/b", "--dry-run"
        return len(json.loads(wilt(*common, *words).out)["scenarios"])

    log = saved("log.csv", interleaved(20))
    assert planned("--scenario-file", log, "--scenarios", 3) == 3
    assert planned("--config", saved("a.yaml", "scenario_file: log.csv"), "--scenarios", 4) == 4
    assert planned("--config", saved("a.yaml", "scenarios: 3"), "--scenario-file", log) == 20
    assert planned("--preset", "quick", "--scenario-file", log) == 20
    swapped = "--set", "log.user=bot", "--set", "log.assistant=user", "--scenarios", 1
    assert planned("--scenario-file", log, *swapped) == 1
