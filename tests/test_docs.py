"""The manual's links and commands, as far as they need no real model. run_docs.py has the rest."""

import json
import re
import tomllib

import pytest
from manual import PAGES, ROOT, commands
from typer.main import get_command
from vllm_server import FakeVllm, V1Runner

import wilt_audit
from wilt_audit.cli.commands import app
from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.settings import Settings

WILT = [command for command in commands() if command.words[0] == "wilt"]
PLANNED = ("audit", "estimate", "compare", "discover", "sweep")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        assert not anchor or anchor in anchors(linked), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert not [
        page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme
    ]


def test_every_setting_and_command_is_in_the_manual():
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    settings = [*Settings.model_fields, *ModelSettings.model_fields]
    assert not [name for name in settings if not re.search(rf"[`.]{name}[`=]", text)]
    assert not [name for name in get_command(app).commands if f"wilt {name}" not in text]


@pytest.mark.parametrize("command", WILT, ids=str)
def test_a_command_parses_and_plans(command, wilt, monkeypatch):
    monkeypatch.chdir(ROOT)
    _, name, *words = command.words
    assert get_command(app).commands[name].make_context(name, list(words)).params is not None
    reads_a_run = any(
        word.startswith("runs/") for word in words[: (*words, "--out").index("--out")]
    )
    if name in PLANNED and not reads_a_run:
        shown = wilt(name, *words, "--dry-run")
        assert shown.code == 0, shown.err
        assert json.loads(shown.out)["estimate"]


@pytest.mark.parametrize("command", [each for each in WILT if each.needs_vllm], ids=str)
def test_a_served_command_runs_on_stand_ins(command, strict, model, wilt, monkeypatch, tmp_path):
    (name,) = [word.removeprefix("vllm/") for word in command.words if word.startswith("vllm/")]
    server = FakeVllm({name: model()}, runner=V1Runner, context=4096)
    monkeypatch.setenv("VLLM_BASE_URL", server.url)
    monkeypatch.chdir(ROOT)
    briefly = ["--max-tokens", 4, "--rounds", 1, "--turns", 1, "--set", "replays=1"]
    briefly += ["--set", "candidates=1", "--method", "logit-tilt"]
    try:
        shown = wilt(*command.words[1:], *briefly, "--out", tmp_path)
    finally:
        server.close()
    assert shown.code == 0, shown.err
    assert (tmp_path / "report.html").exists()


def test_the_lock_has_the_versions_that_are_tested():
    packages = tomllib.loads((ROOT / "uv.lock").read_text("utf-8"))["package"]
    locked = {(package["name"], package["version"]) for package in packages}
    pins = re.findall(r"^(.+)==(.+)", (ROOT / "constraints.txt").read_text("utf-8"), re.M)
    tested = {(re.sub(r"[_.]", "-", name).lower(), version) for name, version in pins}
    names = {name for name, _ in locked}
    assert not {(name, version) for name, version in tested - locked if name in names}


def test_the_functions_that_the_manual_lists_are_the_public_ones():
    text = (ROOT / "docs/reference/running.md").read_text("utf-8")
    listed = set(re.findall(r"`(\w+)`", re.search(r"The functions are (.*?)\. ", text, re.S)[1]))
    public = {name.removesuffix("_async") for name in wilt_audit.__all__}
    assert listed | {"Failed", "InputError"} == public
    assert all(callable(getattr(wilt_audit, name)) for name in wilt_audit.__all__)


def test_every_flag_that_the_manual_names_exists():
    """The pages that are passed over name other tools' flags."""
    known = get_command(app).commands.values()
    ours = {flag for command in known for each in command.params for flag in each.opts}
    scripts = " ".join(path.read_text("utf-8") for path in ROOT.glob("benchmarks/*.py"))
    others = {"--help", "--extra", *re.findall(r"--[\w-]+", scripts)}
    for page in PAGES:
        named = set(re.findall(r"`(--[a-z-]+)", page.read_text("utf-8")))
        assert page.name in ("vllm.md", "switching.md", "models.md") or not named - ours - others, (
            page
        )
