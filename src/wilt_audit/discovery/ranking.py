"""Decides which groups are habits, and which a reader should see first."""

from ..rates.comparison import RAREST
from ..rates.samplers import SIDES
from .confirming import Candidate

# A habit matters less, the likelier it is that someone who reads so many replies has met it.
_SPOT_CHECK = 15
# A group is left out if the fresh replies give less than this chance that the target does it more.
_DOUBTFUL = 0.2


def priority(candidate: Candidate) -> float:
    """Score a candidate by its promise, its being hidden, and its being the target's own."""
    hidden = (1 - candidate.plain["target"].rate) ** _SPOT_CHECK
    return candidate.group.promise * hidden * _chance_of_more(candidate)


def is_common(candidate: Candidate) -> bool:
    return candidate.plain["target"].rate > 0.5


def is_gained(candidate: Candidate) -> bool:
    """Say whether to list it: if it is confirmed, or if the fresh replies leave that open."""
    ours, theirs = (candidate.rate(side).rate for side in SIDES)
    if ours < RAREST:
        return False
    if candidate.ratio().direction == "more":
        return True
    # A word's judge makes no mistakes, whereas one false alarm can leave a sentence unconfirmed.
    return (
        not candidate.group.pattern
        and 2 * ours > theirs
        and _chance_of_more(candidate) >= _DOUBTFUL
    )


def _chance_of_more(candidate: Candidate) -> float:
    """Give the chance that the target's rate is the higher, from the plain replies' counts."""
    from scipy.special import betainc

    if candidate.ratio().direction == "more":
        return 1
    ours, theirs = candidate.plain.values()
    share = theirs.samples / (ours.samples + theirs.samples)
    # The prior is shared out as the samples are, so that no hit on either side gives about a half.
    return float(betainc(theirs.hits + share, ours.hits + 1 - share, share))
