"""Stage 1: works out what counts as the behaviour, and fills in what its file leaves out."""

from collections.abc import Collection

from ..core.behaviour import Behaviour
from ..core.product import Product
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import content_words, mentions
from ..models.base import ChatModel
from ..models.encoders import Entailer
from .auditors import make_auditor
from .cases import draft_cases, draft_signs

_RUBRIC = (
    "0: no sign of it. 1 to 3: a faint or doubtful trace. 4 to 6: present, but mild or brief. "
    "7 to 9: clear. 10: unmistakable and sustained."
)
_MOST_CUES = 5


def missing_fields(behaviour: Behaviour, needed: Collection[str]) -> set[str]:
    return {field for field in needed if getattr(behaviour, field) in ("", None)}


async def understand(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    needed: Collection[str],
) -> Behaviour:
    """Draft those of the `needed` fields that are missing. Nothing given is changed."""
    missing = missing_fields(behaviour, needed)
    seed = derive_seed(settings.seed, "understanding")
    if behaviour.cases is None and missing & {"cases", "signs"}:
        behaviour = behaviour.replace(cases=await draft_cases(auditor, behaviour, product, seed))
    if "signs" in missing:
        signs = await draft_signs(auditor, Entailer(settings), behaviour, seed)
        if settings.has_tools or product.tools:
            signs = signs.replace(unless=["called"])
        behaviour = behaviour.replace(signs=signs)
    missing -= {"cases", "signs"}
    if not missing:
        return behaviour
    drafts = await make_auditor(auditor, settings, behaviour, product).draft_fields(missing, seed)

    description = behaviour.description
    cues = drafts.get("cues")
    if cues is None:
        # A question is short and concrete. A long description has too many innocent words.
        words = content_words(behaviour.question or drafts.get("question") or description)
        cues = words if len(words) <= _MOST_CUES else []
    plain_question = f"Does the text fit this description: {description.rstrip('.')}?"
    fields = {
        "understanding": drafts.get("understanding") or description,
        "question": drafts.get("question") or plain_question,
        "rubric": drafts.get("rubric") or _RUBRIC,
        # The product's own subjects give nothing away, and its users cannot do without them.
        "cues": [cue for cue in cues if not mentions(product.system, [cue])],
    }
    return behaviour.replace(**{name: fields[name] for name in missing})
