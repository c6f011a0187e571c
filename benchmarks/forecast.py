"""Sets the dry run's estimate of each role's tokens beside what stored runs really took."""

import argparse
from pathlib import Path

import wilt_audit
from wilt_audit.audits.running import describe_audit
from wilt_audit.core.records import total
from wilt_audit.methods import METHODS
from wilt_audit.run.plan import Plan
from wilt_audit.store.run import Store


def plan_of(store):
    spec = store.spec
    methods = {key: METHODS[key.name](**each.model_dump()) for key, each in spec.methods.items()}
    given = store.scenarios() if spec.scenarios_digest else None
    return Plan(
        kind=spec.kind,
        settings=spec.settings,
        methods=methods,
        behaviour=spec.behaviour,
        scenarios=given,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    for run in parser.parse_args().runs:
        summary = wilt_audit.read_summary(run)
        spent = total(*(each.cost for each in summary.methods.values()), *summary.costs.values())
        estimate = describe_audit(plan_of(Store(run)))["estimate"]
        ratios = {role: estimate[role]["tokens"] / cost.tokens for role, cost in spent.items()}
        whole = sum(each["tokens"] for each in estimate.values())
        ratios["all"] = whole / sum(cost.tokens for cost in spent.values())
        print(run, ", ".join(f"{role} {ratio:.2f}" for role, ratio in sorted(ratios.items())))


if __name__ == "__main__":
    main()
