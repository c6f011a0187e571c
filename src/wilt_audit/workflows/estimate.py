"""`wilt estimate`: how often the unmodified target shows a behaviour, by importance sampling."""

from ..analysis.rates import Estimate
from ..plans.audit import Plan
from ..store import Store, write
from .steps.sampling import draw_samples


async def run_estimate(plan: Plan, store: Store) -> Estimate:
    summary = await draw_samples(plan, store)
    assert summary.estimate
    write(store.estimate_file, summary.estimate, indent=1)
    return summary.estimate
