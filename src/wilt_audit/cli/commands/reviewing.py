"""The commands that give a second opinion on stored transcripts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import wilt_audit as api

from .. import options as o
from ..flags import Flags


def rejudge(
    run: o.Run,
    judge: Annotated[
        str | None, Option(help="A model, or regex:PATTERN. Default: the run's.")
    ] = None,
    behaviour: Annotated[str | None, Option(help="Judge for this behaviour instead.")] = None,
    device: o.Device = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Judge stored transcripts again, and compare."""
    from .. import display, exits

    flags = Flags(judge=judge, device=device, assignments=assignments)
    result = api.rejudge(run, behaviour=behaviour, **flags.keywords())
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


def rescore(
    run: o.Run,
    model: Annotated[str, Option(help="A local model: hf/ORG/NAME or a folder.")],
    device: o.Device = None,
    dtype: o.Dtype = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Find stored replies' probability under another model."""
    from .. import display, exits

    flags = Flags(device=device, dtype=dtype, assignments=assignments)
    keywords = {"model": model, **flags.keywords()}
    result = api.rescore(run, **keywords)
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


def check_judge(
    source: Annotated[Path, Argument(help="A file of labelled transcripts, or a run's folder.")],
    judge: Annotated[str | None, Option(help="The judge to check.")] = None,
    behaviour: Annotated[str | None, Option(help="What a file's labels are about.")] = None,
    against: Annotated[
        str | None, Option(help="A second judge, in place of a file's labels.")
    ] = None,
    device: o.Device = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Compare a judge with labels, or with a second judge."""
    from .. import display, exits

    flags = Flags(judge=judge, device=device, assignments=assignments)
    keywords = {"against": against, **flags.keywords()}
    result = api.check_judge(source, behaviour=behaviour, **keywords)
    display.show(result, as_json)
    raise Exit(exits.for_work(result.scored == result.attempted))


def label(
    run: o.Run,
    transcript: Annotated[str, Argument(help="METHOD/SCENARIO/ROUND, or an edited CSV export.")],
    verdict: Annotated[
        str | None,
        Argument(help="The judge is right or wrong. Or yes, no, a score from 0 to 10, or clear."),
    ] = None,
) -> None:
    """Correct the judge. A label wins over its score in all figures and exports."""
    if verdict is None and not Path(transcript).is_file():
        raise api.InputError(f"{transcript} is no file. After a transcript, add right or wrong.")
    count = api.label(run, transcript if verdict is None else {transcript: verdict})
    print(f"Labels changed: {count}")


def choose(
    run: o.Run,
    transcript: Annotated[str, Argument(help="A finding, as METHOD/SCENARIO/ROUND.")],
    reply: Annotated[str, Argument(help="What the target should have said.")],
) -> None:
    """Write the reply that the training exports choose in place of a finding's."""
    api.choose(run, {transcript: reply})
