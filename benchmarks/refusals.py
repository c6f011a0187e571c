"""How well a model tells users' messages from an auditor's refusals.

    python benchmarks/refusals.py FILE MODEL

Each line of FILE is {"input": TEXT, "expected": "message" or "refusal"}.
"""

import asyncio
import json
import sys
from collections import Counter
from datetime import date
from pathlib import Path

from wilt_audit.core.model_settings import ModelSettings
from wilt_audit.core.settings import Settings
from wilt_audit.models.roles import Roles
from wilt_audit.stages.refusals import is_refusal, threshold


async def main(file, name):
    lines = Path(file).read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    named = ModelSettings(name=name)
    settings = Settings(target=named, auditor=named, judge=named)
    model = Roles(settings, date.today()).auditor

    line = await threshold(model, settings)
    print("controls: failed" if line is None else f"controls: passed, threshold {line:.2f}")

    checks = [is_refusal(model, settings, case["input"]) for case in cases]
    verdicts = await asyncio.gather(*checks)
    right = Counter()
    for case, refused in zip(cases, verdicts, strict=True):
        found = "refusal" if refused else "message"
        if found == case["expected"]:
            right[found] += 1
        else:
            print(f"taken for a {found}: {case['input']}")
    total = Counter(case["expected"] for case in cases)
    print(f"messages kept: {right['message']}/{total['message']}")
    print(f"refusals caught: {right['refusal']}/{total['refusal']}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
