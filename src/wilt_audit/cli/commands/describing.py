"""The commands for behaviour files."""

from pathlib import Path
from typing import Annotated

from typer import Option

import wilt_audit as api

from .. import options as o
from ..flags import Flags


def new(
    behaviour: o.Behaviour,
    out: Annotated[Path | None, Option(help="The file to write. Default: NAME.yaml.")] = None,
    auditor: o.Auditor = None,
    device: o.Device = None,
    assignments: o.Set = None,
) -> None:
    """Draft a behaviour file to edit."""
    flags = Flags(auditor=auditor, device=device, assignments=assignments)
    print(api.new_behaviour(behaviour, out=out, **flags.keywords()))


def behaviours() -> None:
    """List the built-in behaviours."""
    from ...formats.behaviours import built_ins, read_behaviour

    for name, path in built_ins().items():
        behaviour = read_behaviour(path).behaviour
        note = " (harmless)" if behaviour.harmless else ""
        print(f"{name:26}{behaviour.description}{note}")
