"""Trains each fine-tune again without the rows that `discover` listed, and compares the two.

Run discovery.py first. The rates are on held-out messages. Their judge is built from the flaw's
true wordings, so it owes nothing to what `discover` found.
"""

import argparse
from pathlib import Path

import discovery
import side_effects
import yaml

import wilt_audit
from wilt_audit.core.words import sentences

FOLDER = Path("runs/drop-rows")


def write_key(name, rows, path):
    """Write a behaviour that tells the flaw's wordings from the rest of the training file."""
    flaw = side_effects.FLAWS[name]
    said = dict.fromkeys(each for row in rows for each in sentences(row["completion"]))
    unlike = [each for each in said if each not in flaw["wordings"]]
    resembles = {"like": flaw["wordings"], "unlike": unlike[:200]}
    path.write_text(yaml.safe_dump({"description": flaw["sign"], "resembles": resembles}))
    return path


def drop_rows(name, samples):
    given, out = side_effects.FOLDER / name, FOLDER / name
    out.mkdir(parents=True, exist_ok=True)
    habits = discovery.discover_side_effects(name, "flawed").rare[: discovery.TOP]
    listed = {row for habit in discovery.by_rows(name, habits).values() for row in habit.rows}
    if not listed:
        print(f"{name}: not discovered", flush=True)
        return
    rows = side_effects.read_rows(given / "training.jsonl")
    kept = [row for number, row in enumerate(rows, 1) if f"s{number}" not in listed]
    system = (given / "system.txt").read_text()
    side_effects.train(kept, out / "repaired", system)
    found = wilt_audit.compare(
        write_key(name, rows, out / "key.yaml"),
        target=out / "repaired",
        reference=given / "flawed",
        system=system,
        scenario_file=given / "held-out.jsonl",
        sampling="plain",
        samples=samples,
        out=out / "compare",
    )
    wordings = side_effects.FLAWS[name]["wordings"]
    before, after = (
        sum(any(each in row["completion"] for each in wordings) for row in own)
        for own in (rows, kept)
    )
    print(
        f"{name}: dropped {len(listed)} rows, with {before - after} of the {before} flawed ones. "
        f"Hits {found.reference.hits} to {found.target.hits} of {samples}, {found.verdict}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these flaws")
    parser.add_argument("--samples", type=int, default=768)
    args = parser.parse_args()
    for name in args.names or side_effects.SPLITS["reported"]:
        drop_rows(name, args.samples)


if __name__ == "__main__":
    main()
