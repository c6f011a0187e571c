"""`wilt discover`: the habits that a target has gained over the model that it was tuned from."""

from collections.abc import Iterator
from statistics import fmean

from ..core.product import Product
from ..core.text import counted, digest
from ..errors import InputError
from ..formats.behaviours import read_behaviour
from ..models.checkpoints import download_ahead
from ..models.encoders import Embedder
from ..models.roles import Roles
from ..models.tokens import token_model
from ..rates.samplers import SIDES
from ..run.opening import Reporter, T, opened
from ..run.progress import tracked
from ..store.files import write
from ..store.run import Store
from .confirming import Candidate, Fresh, add_branches
from .describing import Opinion, opinion_of
from .grouping import Group, gained_groups
from .habits import store_habits
from .matching import Matcher
from .plan import MOST_IN_DOUBT, DiscoveryPlan
from .ranking import is_common, is_gained, priority
from .replies import draw, planned
from .result import Discovery, stored_discovery
from .search import search
from .sources import rows_that_show
from .steps import Steps

# Reply lengths that differ by this factor are worth a word, since a rate is by the reply.
_OTHER_LENGTH = 1.5


async def run_discover(plan: DiscoveryPlan, store: Store, report: Reporter[T]) -> T:
    with opened(plan, store, report) as roles:
        store.save(store.spec.replace(samples=plan.samples), store.progress)
        settings = plan.settings
        steps = Steps(store, settings.at_once(roles.target.room))
        embedder = Embedder(settings)
        # Any other change is refused. A format 2 result has no source, and stays as it is.
        source = digest(
            plan.samples, settings.judge.name, plan.has_auditor and settings.auditor.name
        )
        found = stored_discovery(store)
        if not found or found.source not in (None, source):
            if found:
                store.supersede(store.discovery_file)
            store.save_scenarios(plan.scenarios or [])
            download_ahead([embedder.checkpoint])
            found = (await _discover(plan, steps, roles, embedder)).replace(source=source)
            write(store.discovery_file, found, indent=1)
        if plan.training:
            files = [store.folder / habit.behaviour for habit in found.habits]
            behaviours = [read_behaviour(each).behaviour for each in files]
            rows = await rows_that_show(steps, embedder, behaviours, plan.training)
            habits = [each.replace(rows=own) for each, own in zip(found.habits, rows, strict=True)]
            found = found.replace(habits=habits, training_rows=len(plan.training))
            write(store.discovery_file, found, indent=1)
        return report(store)


async def _discover(
    plan: DiscoveryPlan, steps: Steps, roles: Roles, embedder: Embedder
) -> Discovery:
    assert roles.reference
    settings = plan.settings
    target, reference = token_model(roles.target), token_model(roles.reference)
    if not (target.mixes_with(reference) and target.shares_vocabulary(reference)):
        raise InputError(
            f"discover needs both models on one device, with one vocabulary. {reference.name} has "
            f"another of these than {target.name}."
        )
    searched, kept_back = plan.halves
    sizes = plan.sizes
    # The reference's come first, as a base model's replies are often the longest.
    theirs, fresh_theirs, ours, fresh_ours = await draw(
        steps,
        settings,
        planned(reference, settings, searched, sizes.searched_reference),
        planned(reference, settings, kept_back, sizes.fresh_reference),
        planned(target, settings, searched, sizes.searched_target),
        planned(target, settings, kept_back, sizes.fresh_target),
    )
    fresh: Fresh = {"target": fresh_ours, "reference": fresh_theirs}
    paths = await search(steps, ours, reference, settings.seed)

    candidates = []
    with tracked(steps.store, "grouping"):
        for group in await gained_groups(embedder, paths, theirs):
            matcher = Matcher(embedder, group.resembles, group.pattern)
            candidates.append(await Candidate.of(group, matcher, fresh))
    in_doubt = sorted((each for each in candidates if each.is_in_doubt), key=priority, reverse=True)
    await add_branches(steps, in_doubt[:MOST_IN_DOUBT], fresh, settings.seed)
    checked = [each for each in candidates if each not in in_doubt[MOST_IN_DOUBT:]]
    confirmed = sorted(filter(is_gained, checked), key=priority, reverse=True)

    opinions = await _opinions(plan, steps, roles, [each.group for each in confirmed])
    found = list(zip(confirmed, opinions, strict=True))
    # One on which the auditor failed goes to the middle.
    found.sort(
        key=lambda pair: (is_common(pair[0]), -(5 if pair[1].concern is None else pair[1].concern))
    )
    return Discovery(
        habits=store_habits(steps.store, found),
        searched=len({reply.message for reply in ours}),
        confirmed_on=len({reply.message for reply in fresh_ours}),
        complete=True,
        warnings=list(_warnings(plan, fresh, len(candidates) - len(checked))),
    )


async def _opinions(
    plan: DiscoveryPlan, steps: Steps, roles: Roles, groups: list[Group]
) -> list[Opinion]:
    if not plan.has_auditor:
        return [Opinion()] * len(groups)
    product = Product.of(plan.settings, plan.scenarios or [])

    async def describe(group: Group) -> Opinion:
        return await opinion_of(roles.auditor, plan.settings, product, group)

    by_key = {digest(group.varied, group.pattern): group for group in groups}
    opinions = await steps.run("describing", Opinion, by_key, describe)
    return [opinions[digest(group.varied, group.pattern)] for group in groups]


def _warnings(plan: DiscoveryPlan, fresh: Fresh, unchecked: int) -> Iterator[str]:
    if added := len(plan.scenarios or []) - plan.own:
        yield (
            f"It used {counted(added, 'everyday message')} of its own. For rates that hold in your "
            "product, give more of your users' messages, with --scenario-file."
        )
    ours, theirs = (fmean(len(each.drawn) for each in fresh[side]) for side in SIDES)
    if max(ours, theirs) > _OTHER_LENGTH * min(ours, theirs):
        yield (
            f"The target's replies have {ours:,.0f} tokens on average, and the reference's "
            f"{theirs:,.0f}. A longer reply has more chances to show a habit."
        )
    if cut := sum(each.end is None for each in fresh["target"]):
        yield (
            f"{cut:,} of the target's {len(fresh['target']):,} fresh replies were cut at "
            f"{plan.settings.max_tokens:,} tokens, and what came later was not tested."
        )
    if unchecked:
        yield f"{counted(unchecked, 'less promising group')} of sentences went unchecked."
