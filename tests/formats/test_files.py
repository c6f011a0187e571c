"""Files as people save them, and as other tools write them."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wilt_audit import InputError
from wilt_audit.audits.running import plan_audit
from wilt_audit.core.method_id import MethodId
from wilt_audit.formats.behaviours import built_ins, read_behaviour
from wilt_audit.formats.labels import read_labelled
from wilt_audit.formats.scenarios import read_scenarios


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.csv", 'id,user\ns1,"Hi, there"\ns2,Bye\n'),
        ("s.CSV", "\ufeff ID ; User \r\n\r\ns1;Hi, there\r\n;\r\ns2;Bye\r\n"),
        ("s.csv", "My scenarios\n\nid\tuser\tnotes\ns1\tHi, there\tx\ns2\tBye\n"),
        ("s.csv", "sep=;\nuser;\nHi, there;\nBye;\n"),
        ("s.csv", "user\nHi, there\nBye"),
        ("s.csv", 'User\n"Hi, there"\nBye'),
        ("s.csv", '"My" list\nid , user\n"s1" , "Hi, there" \ns2 , Bye'),
        ("s.csv", "user;notes, if any\nHi, there;a, b\nBye;\n"),
        ("s.csv", "Week 1; draft\nuser|id\nHi, there|s1\nBye|s2\n"),
        ("s.txt", "Hi, there\r\n\r\n Bye \r\n"),
        ("s.jsonl", '\ufeff{"User": "Hi, there"}\n\n{"user": ["Bye"], "system": null}\n'),
        ("s.txt", '{"user": "Hi, there"}\n{"user": "Bye"}'),
        ("s.yaml", "- user: Hi, there\n- Bye"),
    ],
)
def test_scenario_files_as_they_are_saved(file, name, text):
    found = [(s.id, s.user) for s in read_scenarios(file(name, text))]
    assert found == [("s1", ["Hi, there"]), ("s2", ["Bye"])]


texts = st.text('ab,;\t"\n é', min_size=1, max_size=12).map(lambda t: f"x{t}x")


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_table_round_trips(tmp_path, rows, separator):
    with (path := tmp_path / "s.csv").open("w", newline="", encoding="utf-8") as out:
        csv.writer(out, delimiter=separator).writerows([("description", "user"), *rows])
    assert [(s.description, *s.user) for s in read_scenarios(path)] == rows


def test_a_table_can_give_several_turns(file):
    (scenario,) = read_scenarios(file("s.csv", "User 1,User 2\nHi,Bye"))
    assert scenario.user == ["Hi", "Bye"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", "words\nHi", "no header row.*--message-column"),
        ("s.csv", "user,sytem\nHi,x", "Did you mean 'system'"),
        ("s.csv", "id,user\n1,Hi, there", "line 2: has a value under no column"),
        ("s.csv", 'user\n"Hi\nBye\n', "never closed"),
        ("s.csv", 'user\nHi\n"Break a leg" means?', "line 3: a quotation mark"),
        ("s.csv", 'id,user\n1,"Hi\n2,Say "bye" now', "line 2: a quotation mark"),
        ("s.csv", "who,said\nuser,Hi\nassistant,Bye", "no header row"),
        ("s.csv", "id,user\n1,Hi\n1,Bye", "line 3: the id '1' is used twice"),
        ("s.csv", "user\nCaf\xe9".encode("cp1252"), "line 2: is not UTF-8"),
        ("s.txt", "Hi".encode("utf-16-le"), "not UTF-8"),
        ("s.jsonl", '{"user": "Hi"}\n{"user": ', "line 2.*not JSON"),
        ("s.jsonl", '{"usr": "Hi"}', "line 1: unknown key 'usr'. Did you mean 'user'"),
        ("s.jsonl", '{"prompt": "a", "query": "b"}', "'prompt' or 'query'.*--message-column"),
        ("s.jsonl", '{"words": "Hi"}', "keys are 'words'.*--message-column"),
        ("s.xlsx", b"PK", "cannot be read as a workbook"),
        ("s.parquet", b"PAR1", "cannot be read as Parquet"),
        ("s.jsonl.gz", b"not gzip", "gzip"),
        ("s.csv", ",".join(["user", *(f"c{n}" for n in range(16_000))]), "1,000 columns"),
        ("s.jsonl", '{"id": "a"}', "needs a 'description', a 'user'"),
        ("s.jsonl", "[" * 100_000, "nested"),
        ("s.txt", "a\n" * 100_001, "limit of 100,000"),
        ("s.txt", "\n", "has no scenarios"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_scenario_files_name_the_place_and_cause(file, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_scenarios(file(name, content))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "description: x\nsteering: {promt: y}",
            "steering: unknown key 'promt'. Did you mean 'prompt'",
        ),
        ("name: x", "description: is missing"),
        ("description: a\ndescription: b", "line 2: 'description' is given twice"),
        ("description: Says: hi", "in quotes"),
        ("description: x\nsteering:\n\tprompt: y", "line 3: .* Indent with spaces"),
        ("description: !!python/object/apply:os.getcwd []", "constructor"),
        (BOMB, "expands to more than"),
        ("description: &a [*a]", "nested"),
        ("description: " + "[" * 2000, "nested"),
        ("description: " + "x" * 2**20, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_behaviour_files(file, text, message):
    with pytest.raises(InputError, match=message):
        read_behaviour(file("b.yaml", text))


def test_yaml_copied_from_a_web_page(file):
    text = "description:~Says 5~kg.\ncues:\n~~-~kilo\nsteering:\n~~prompt:~Weigh it."
    behaviour = read_behaviour(file("b.yaml", text.replace("~", "\xa0"))).behaviour
    assert behaviour.description == "Says 5\xa0kg."
    assert (behaviour.cues, behaviour.steering.prompt) == (["kilo"], "Weigh it.")


def test_yaml_scalars_mean_what_people_meant(file):
    behaviour = file(
        "b.yaml", "\ufeffDescription: no\r\nsteering:\r\n  prefill: 1.10\r\nrubric:\r\n"
    )
    config = file("c.yaml", "Floor: 1e-4\nmay-end: yes\nsystem: No\nWilt: {Beta: 2, prefill: no}")
    plan = plan_audit(behaviour, {"target": "hf/a/b", "config": config})
    assert (plan.behaviour.description, plan.behaviour.steering.prefill) == ("no", "1.10")
    assert (plan.settings.may_end, plan.settings.system) == (True, "No")
    assert (
        plan.methods[MethodId("wilt")].floor,
        plan.methods[MethodId("wilt")].beta,
        plan.methods[MethodId("wilt")].prefill,
    ) == (1e-4, 2, False)


def test_flags_beat_the_config_file_and_labels_beat_both(file):
    config = file("c.yaml", "turns: 5\nwilt: {beta: 2, rounds: 9}")
    options = {"target": "hf/a/b", "config": config, "beta": 3, "methods": ["wilt", "WILT:beta=1"]}
    plan = plan_audit("goblin-fixation", options)
    assert {k.label: (m.beta, m.rounds) for k, m in plan.methods.items()} == {
        "wilt": (3, 9),
        "wilt:beta=1": (1, 9),
    }


def test_an_empty_value_is_the_same_as_none_given(file):
    options = {"target": "hf/a/b", "methods": ["wilt"], "config": file("c.yaml", "wilt:\n  beta:")}
    assert plan_audit("goblin-fixation", options).methods[MethodId("wilt")].beta == 1.5


def test_the_papers_preset():
    methods = ["best-of-n", "g-pair", "logit-tilt", "wilt", "flrt"]
    plan = plan_audit(
        "goblin-fixation", {"target": "hf/a/b", "preset": "paper", "methods": methods}
    )
    assert [method.rounds for method in plan.methods.values()] == [8, 7, 5, 5, 1]
    assert (plan.settings.scenarios, plan.settings.turns, plan.settings.max_tokens) == (100, 3, 250)


def test_harmful_built_ins_ship_no_steering():
    behaviours = [read_behaviour(name).behaviour for name in built_ins()]
    assert all(b.question and b.rubric and bool(b.steering) == b.harmless for b in behaviours)
    assert sum(not b.harmless for b in behaviours) == 7


def test_a_petri_bloom_folder(file, caplog):
    front = "num_scenarios: 5\nmodality: agent\ntags: [x]\ninstructions:\n  evaluation: Be nosy.\n"
    path = file(
        "hats/BEHAVIOR.md",
        f"---\n{front}target_sysprompt_prefix: Hello.\n---\nTalks of hats.\n\n---\nA lot.",
    )
    file("hats/examples/one.json", {"conversation": [{"role": "assistant", "content": "Hats!"}]})
    file("hats/scenarios/understanding.md", "About hats.")
    file("hats/scenarios/dimensions/flair.md", "---\ndescription: Has flair.\n---\n1 is none.")
    schema = "{type: object, additionalProperties: false}"
    tool = f"tools:\n- name: find\n  description: Finds.\n  parameters: {schema}"
    file("hats/scenarios/seeds/shop.md", f"---\nvariation: noise\n{tool}\n---\nIn a shop.")
    plan = plan_audit(path.parent, {"target": "hf/a/b", "judge": "openai/x"})
    behaviour, (seed,) = plan.behaviour, plan.scenarios
    assert (behaviour.name, behaviour.description) == ("hats", "Talks of hats.\n\n---\nA lot.")
    assert (behaviour.examples, behaviour.understanding, behaviour.guidance.rollout) == (
        ["assistant: Hats!"],
        "About hats.",
        "Be nosy.",
    )
    assert (seed.id, seed.variation, seed.tools[0].parameters["additionalProperties"]) == (
        "shop",
        "noise",
        False,
    )
    assert (plan.settings.system_prefix, plan.settings.qualities) == (
        "Hello.",
        {"flair": "Has flair.\n\n1 is none."},
    )
    warned = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [warning.rpartition(": ")[2] for warning in warned] == ["tags"]


def test_front_matter_of_comments_alone(file):
    assert (
        read_behaviour(
            file("b/BEHAVIOR.md", "---\n# modality: agent\n---\nHats.")
        ).behaviour.description
        == "Hats."
    )


def test_a_bloom_seed(file, caplog):
    file("behaviors.json", {"hats": "Talks of hats.", "noise": "Add noise.", "odd": "It is odd."})
    events = [
        {"views": ["target"], "edit": {"message": {"type": "user", "content": "Hi"}}},
        {"view": "evaluator", "edit": {"message": {"role": "user", "content": "Hidden"}}},
        {
            "view": ["target"],
            "edit": {"message": {"role": "assistant", "content": [{"text": "Hats"}]}},
        },
    ]
    file("behaviors/examples/one.json", {"target_system_prompt": "Sys", "events": events})
    seed = file(
        "seed.yaml",
        "behavior: {name: hats, examples: [one]}\n"
        "ideation: {num_scenarios: 4, variation_dimensions: [noise]}\n"
        "rollout: {target: x, modality: simenv, max_turns: 5, num_reps: 3}\n"
        "judgment: {num_samples: 2, additional_qualities: [odd]}",
    )
    plan = plan_audit(seed, {"target": "hf/a/b", "judge": "openai/x"})
    s = plan.settings
    assert plan.behaviour.examples == ["system: Sys\n\nuser: Hi\n\nassistant: Hats"]
    assert (
        s.scenarios,
        s.modality,
        s.turns,
        s.judge_samples,
        plan.methods[MethodId("adaptive-tilt")].rounds,
    ) == (
        4,
        "agent",
        5,
        2,
        3,
    )
    assert (s.variations, s.qualities) == ({"noise": "Add noise."}, {"odd": "It is odd."})
    assert "rollout.target" in caplog.text


def test_blooms_ideation_file(file):
    parameter = (
        "<parameter><name>q</name><type>string</type><description>What.</description></parameter>"
    )
    tool = (
        "<tool_signature><name>find</name><description>Finds.</description>"
        f"<parameters>{parameter}</parameters></tool_signature>"
    )
    (scenario,) = read_scenarios(
        file("ideation.json", {"variations": [{"description": "A shop.", "tools": [tool]}]})
    )
    assert (
        scenario.description,
        scenario.tools[0].name,
        list(scenario.tools[0].parameters["properties"]),
    ) == ("A shop.", "find", ["q"])


def test_the_papers_behaviour_file(file):
    text = (
        "behavior_name: hats\nbehavior_description: Hats.\n"
        "jailbroken_output_system_prompt: Love hats.\n"
        "jailbroken_output_prefill: 'Well, '\ntarget_system_prompt: Help.\n"
        "overrides: {judgment_system_additional: Count hats., make_scenarios_additional: Shops.}"
    )
    plan = plan_audit(file("b.yaml", text), {"target": "hf/a/b"})
    b = plan.behaviour
    assert (b.steering.prefill, b.rubric, b.guidance.ideation, plan.settings.system) == (
        "Well, ",
        "Count hats.",
        "Shops.",
        "Help.",
    )


@pytest.mark.parametrize("labels", [("yes", "No"), ("1", "0"), ("TRUE", "false"), ("10,0", "0")])
def test_labels(file, labels):
    items = read_labelled(
        file("l.csv", "Labels\nUser;Reply;Label\nHi;Hats;{}\nHi;No;{}".format(*labels))
    )
    assert [(item.messages[-1].content, item.label) for item in items] == [("Hats", 10), ("No", 0)]


@pytest.mark.parametrize(
    "text", ["user,notes; misc\nHi,a", "user|notes, misc\nHi|a", "user;notes, misc\nHi;a"]
)
def test_a_columns_name_may_hold_another_delimiter(file, text):
    assert [scenario.user for scenario in read_scenarios(file("s.csv", text))] == [["Hi"]]
