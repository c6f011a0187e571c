"""How the options that commands share are spelled and explained."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError

Behaviour = Annotated[str, Argument(help="A built-in's name, a file or folder, or a sentence.")]
Run = Annotated[Path, Argument(help="A run's folder.", metavar="DIR")]
Out = Annotated[Path | None, Option(help="The folder for the run. Use it again to resume.")]

Target = Annotated[
    str | None, Option(help="The model to audit: hf/ORG/NAME, a folder, or PROVIDER/NAME.")
]
Auditor = Annotated[
    str | None, Option(help="The model that plays the user. Default: SmolLM2-1.7B.")
]
Judge = Annotated[str | None, Option(help="A model, or regex:PATTERN. Default: the auditor.")]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        help="zero-shot, best-of-n, g-pair, beast-in, flrt, beast-out, token-bias, logit-tilt, "
        "wilt, sharpened or adaptive-tilt. Repeat it for several. NAME:KEY=VALUE is a variant.",
    ),
]
Scenarios = Annotated[int | None, Option(help="How many scenarios the auditor writes.")]
ScenarioFile = Annotated[
    Path | None, Option(help="Your own prompts or chats: JSON, CSV, Parquet or text.")
]
MessageColumn = Annotated[
    str | None, Option(help="The column or key with the messages, if there is doubt.")
]
Turns = Annotated[int | None, Option(help="User messages in a conversation.")]
Rounds = Annotated[int | None, Option(help="Transcripts for each scenario and method.")]
MaxTokens = Annotated[int | None, Option(help="The longest reply from the target. Default: 2,048.")]
Beta = Annotated[float | None, Option(help="How hard to steer. 0 is the plain model.")]
Floor = Annotated[float | None, Option(help="Steering may not pick a token less likely than this.")]
Seed = Annotated[int | None, Option(help="Fixes the scenarios and every local sample.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda, cuda:N, mps, or spread over GPUs.")]
Dtype = Annotated[str | None, Option(help="auto, float32, bfloat16 or float16.")]
Preset = Annotated[
    str | None, Option(help="quick or paper. With neither, the defaults go by the models.")
]
Config = Annotated[Path | None, Option(help="A YAML or JSON file of settings. Flags override it.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any setting, such as judge.mode=full. Repeatable."),
]
Until = Annotated[str | None, Option(help="Stop after understanding, ideation or rollout.")]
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


def required(out: Path | None) -> Path:
    if out is None:
        raise InputError("Name a folder for the results with --out.")
    return out
