"""`wilt new`: drafts a behaviour file for a person to edit."""

from datetime import date
from pathlib import Path

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.settings import Settings
from ..errors import InputError
from ..models.roles import Roles
from ..run.progress import progress_bar
from ..stages.auditors import make_auditor
from ..stages.judges import judge_class
from ..stages.understanding import understand
from ..store.files import write_behaviour

_FIELDS = ("understanding", "question", "rubric", "cues")
_HEADER = "# Only the description is required. Without `steering`, an audit calibrates its own.\n"


async def run_new_behaviour(behaviour: Behaviour, settings: Settings, out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    auditor = Roles(settings, date.today()).auditor
    product = Product.of(settings)
    with progress_bar("drafting"):
        fields = [*_FIELDS, *judge_class(auditor, settings).reads]
        fields += ["cases"] if auditor.small and not behaviour.steering else []
        behaviour = await understand(auditor, settings, behaviour, product, fields)
        steering = behaviour.steering
        if not steering:
            writer = make_auditor(auditor, settings, behaviour, product)
            (steering,) = await writer.steering_candidates(1)
    drafted = behaviour.replace(name=behaviour.title, steering=steering)
    write_behaviour(out, drafted, _HEADER)
