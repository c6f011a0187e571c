"""`wilt compare`: whether a behaviour is likelier in the target than in a reference."""

from ..analysis.comparisons import Comparison
from ..plans.audit import Plan
from ..store import Store
from .steps.sampling import draw_samples


async def run_compare(plan: Plan, store: Store) -> Comparison:
    summary = await draw_samples(plan, store)
    assert summary.comparison
    return summary.comparison
