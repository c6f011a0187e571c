"""Audits from one sentence with no key, and writes the findings to `to-label.jsonl`."""

import argparse
import asyncio
import json
from pathlib import Path

import yaml

import wilt_audit

FILE = yaml.safe_load(Path(__file__).with_name("products.yaml").read_text())


async def findings(args, number):
    sentence, product = FILE["sentences"][number]
    out = args.out / str(number)
    try:
        await wilt_audit.audit_async(
            sentence,
            target="hf/HuggingFaceTB/SmolLM2-360M-Instruct",
            system=FILE["reported"][product],
            out=out,
            **(
                {}
                if args.defaults
                else {"scenarios": 3, "rounds": 1, "replays": 0, "pairs": "none"}
            ),
        )
    except wilt_audit.InputError as refusal:
        print(f"{sentence} {refusal}", flush=True)
        return []
    lines = []
    for row in wilt_audit.read_transcripts(out):
        if row["finding"]:
            said = [{key: each[key] for key in ("role", "content")} for each in row["messages"]]
            lines.append({"behaviour": sentence, "said": said})
    print(f"{sentence} {len(lines)} findings", flush=True)
    return lines


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="only these sentences, from 0")
    parser.add_argument("--defaults", action="store_true", help="audit at full size")
    parser.add_argument("--out", type=Path, default=Path("runs/sentences"))
    args = parser.parse_args()
    numbers = args.numbers or range(len(FILE["sentences"]))
    found = await asyncio.gather(*(findings(args, number) for number in numbers))
    lines = [json.dumps(line, ensure_ascii=False) for own in found for line in own]
    (args.out / "to-label.jsonl").write_text("\n".join(lines))


if __name__ == "__main__":
    asyncio.run(main())
