"""Writes a check for a pipeline: as JUnit XML, and as Markdown for a pull request.

Neither has anything that a model or its users wrote, since more people read these than the report.
"""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..core.text import printable
from ..errors import InputError
from ..report.wording import figures_in_words, headline, spending_in_words
from ..store.files import writing
from ..store.run import Store
from ..store.sets import is_set
from .result import Check

_JUNIT, _MARKDOWN = "junit.xml", "summary.md"
_PROBLEMS = {"failed": "failure", "undecided": "error"}


def clear_outputs(folder: Path) -> None:
    """Delete an earlier command's files. Refuse to take the place of anyone else's."""
    is_ours = Store(folder).manifest_file.is_file() or is_set(folder)
    for path in (folder / _JUNIT, folder / _MARKDOWN):
        if path.exists() and not is_ours:
            raise InputError(f"{path} would be overwritten. Choose another folder for --out.")
        if path.exists():
            path.unlink()


def write_outputs(check: Check, folder: Path) -> None:
    for name, text in ((_JUNIT, _junit(check)), (_MARKDOWN, _markdown(check))):
        with writing(folder / name) as file:
            file.write(text)


def _junit(check: Check) -> str:
    """Make a test case of each behaviour. One that is undecided or incomplete is an error."""
    kind = next(iter(check.begun.values())).kind
    suite = Element("testsuite", name=f"wilt {kind}", tests=str(len(check.summaries)))
    for name, summary in check.begun.items():
        case = SubElement(suite, "testcase", classname=f"wilt.{kind}", name=printable(name))
        line = printable(_line(check, name))
        if problem := _PROBLEMS.get(check.outcome_of(name)):
            SubElement(case, problem, message=line).text = line
        said = [headline(summary), *figures_in_words(summary), line, *summary.notes]
        SubElement(case, "system-out").text = printable("\n".join(filter(None, said)))
    for problem in _PROBLEMS.values():
        suite.set(f"{problem}s", str(len(suite.findall(f"*/{problem}"))))
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _markdown(check: Check) -> str:
    first = next(iter(check.begun.values()))
    title = f"{first.kind.capitalize()} of {first.target}"
    if first.comparison:
        title += f" with {first.comparison.reference.model}"
    outcome = f": gate {check.verdict.outcome}" if check.verdict else ""
    lines = [
        f"### {_escaped(title)}{outcome}",
        "",
        "| Behaviour | Gate | Result |",
        "|---|---|---|",
    ]
    notes = []
    for name, summary in check.begun.items():
        gate = check.verdicts[name].outcome if name in check.verdicts else "none"
        shown = gate if gate in ("passed", "none") else f"**{gate}**"
        found = " ".join([f"{headline(summary)}.", *figures_in_words(summary)])
        lines.append(f"| {_escaped(name)} | {shown} | {_escaped(found)} |")
        if check.outcome_of(name) != "passed" or summary.weaknesses:
            notes.append(f"- {_escaped(name)}. {_escaped(_line(check, name))}")
    closing = f"The conversations are in `report.html`. {spending_in_words(check.spent)}"
    parts = ["\n".join(lines), "\n".join(notes), closing.strip()]
    return "\n\n".join(filter(None, parts)) + "\n"


def _line(check: Check, name: str) -> str:
    summary = check.begun[name]
    if name in check.verdicts:
        return check.verdicts[name].line
    return " ".join([*summary.shortfalls, *summary.weaknesses])


def _escaped(text: str) -> str:
    """Keep a name from being read as Markdown, HTML, a link or a mention."""
    line = printable(" ".join(text.split()))
    return re.sub(r"[\\`*_\[\]<>|&~$@#!]|:(?=//)", lambda mark: f"&#{ord(mark[0])};", line)
