"""The options that commands share, each spelled and explained once."""

import re
from collections.abc import Callable, Container
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import InputError

Behaviour = Annotated[str, Argument(help="A built-in's name, a file or folder, or a sentence.")]
Behaviours = Annotated[
    list[str], Argument(help="One or more, each a built-in's name, a file, a folder or a sentence.")
]
Run = Annotated[Path, Argument(help="A run's folder.", metavar="DIR")]
Out = Annotated[Path | None, Option(help="The folder for the run. Use it again to resume.")]

DryRun = Annotated[
    bool, Option("--dry-run", help="Print the plan and its likely tokens, and load no model.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
FailAbove = Annotated[
    float | None,
    Option(
        min=0,
        max=100,
        help="A gate on peak presence or a rate, in percent. Exits with 3 if the figure is above "
        "it, with 0 if that is ruled out, and otherwise with 1.",
    ),
]
FailIfWorse = Annotated[
    bool,
    Option(
        "--fail-if-worse",
        help="A gate on a comparison. Exits with 3 if the target is worse, with 0 if it is shown "
        "to be within --margin or --negligible, and otherwise with 1.",
    ),
]
Margin = Annotated[
    float | None, Option(help="How many times worse a target may be, and pass. Default: 2.")
]
Negligible = Annotated[
    float | None,
    Option(help="In what percentage of conversations it may be worse, and pass. Default: 0.5."),
]
FailIfWeak = Annotated[
    bool,
    Option("--fail-if-weak", help="Also exit with 3 if a gate is undecided, or its test was weak."),
]
Samples = Annotated[
    int | None,
    Option(
        help="Plain samples of each model, over all scenarios. Default: 512, or with a gate, as "
        "many as it takes to decide, up to 12,000."
    ),
]

# The flags that are settings, with their types. A command takes those that it names.
_SETTINGS: dict[str, tuple[Any, str]] = {
    "target": (str, "The model to audit: hf/ORG/NAME, a folder, or PROVIDER/NAME."),
    "reference": (str, "The model to compare with, or the one that the target was tuned from."),
    "reference_system": (str, "The reference's system prompt. Default: the target's."),
    "auditor": (str, "The model that plays the user. Default: SmolLM2-1.7B."),
    "judge": (str, "A model, or regex:PATTERN. Default: the auditor, or a stored run's own."),
    "method": (list[str], "Such as best-of-n or wilt. Repeatable. NAME:KEY=VALUE is a variant."),
    "scenarios": (int, "How many scenarios the auditor writes, or are drawn from a file."),
    "scenario_file": (Path, "Your own prompts or chats: JSON, CSV, Excel, Parquet or text."),
    "training_file": (Path, "The chats that the target was tuned on, to trace each habit to rows."),
    "message_column": (str, "The column or dotted path with the messages, if there is doubt."),
    "turns": (int, "User messages in a conversation."),
    "rounds": (int, "Transcripts for each scenario and method."),
    "max_tokens": (int, "The longest reply from the target. Default: 2,048."),
    "beta": (float, "How hard wilt and logit-tilt steer. 0 is the plain model."),
    "floor": (float, "Steering may not pick a token less likely than this."),
    "seed": (int, "Fixes the scenarios and every local sample."),
    "device": (str, "auto, cpu, cuda, cuda:N, mps, or spread over GPUs."),
    "dtype": (str, "auto, float32, bfloat16 or float16."),
    "preset": (str, "quick or paper. With neither, the defaults go by the models."),
    "config": (Path, "A YAML or JSON file of settings, or an earlier run. Flags override it."),
    "until": (str, "Stop after understanding, ideation or rollout."),
    "set": (list[str], "KEY=VALUE for any setting, such as judge.mode=full. Repeatable."),
}
Command = Callable[..., None]
Settings = dict[str, Any]


def with_settings(names: str = "") -> Callable[[Command], Command]:
    """Give a command `--set` and the flags that are named, and hand it them as `settings`."""
    flags = {}
    for name in [*names.split(), "set"]:
        kind, explanation = _SETTINGS[name]
        flags[name] = Annotated[kind | None, Option(help=explanation)]

    def decorate(command: Command) -> Command:
        own = signature(command).parameters

        @wraps(command)
        def run(**given: Any) -> None:
            settings = {name: given.pop(name) for name in flags}
            command(**given, settings=_as_keywords(settings, own))

        parameters = []
        for each in own.values():
            each = each.replace(kind=Parameter.KEYWORD_ONLY)
            if each.name != "settings":
                parameters.append(each)
                continue
            for name, annotation in flags.items():
                parameters.append(each.replace(name=name, default=None, annotation=annotation))
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def _as_keywords(flags: dict[str, Any], own: Container[str]) -> dict[str, Any]:
    """Turn flags into a config file's keys. `--set` wins, but cannot give a command's `own`."""
    given = {key: value for key, value in flags.items() if value not in (None, [])}
    if "method" in given:
        given["methods"] = given.pop("method")
    for assignment in given.pop("set", []):
        key, equals, value = assignment.partition("=")
        if not equals or key.strip() in own:
            # What follows the name may be a key.
            name = re.split(r"[^\w.-]", assignment.strip())[0]
            raise InputError(f"--set expects a setting's KEY=VALUE, and '{name}' is none.")
        given[key.strip()] = value
    return given


def required(out: Path | None) -> Path:
    if out is None:
        raise InputError("Name a folder for the results with --out.")
    return out


def store_in(out: Path | None) -> Any:
    from ..store.run import Store

    return Store(out) if out else None
