"""Kills an audit at 30 random moments. It must end as an unbroken one does, and redo nothing."""

import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from tiny_audit import command

import wilt_audit
from wilt_audit.cli import main as wilt

KILLS = 30


def run(line):
    sys.argv, sys.stdout = ["wilt", *line[3:]], Path(os.devnull).open("w")  # noqa: SIM115
    wilt()


def units(folder):
    files = [*folder.glob("transcripts/*/*.json"), *folder.glob("judgements/*/*.json")]
    return {file: file.stat().st_mtime_ns for file in files}


def ids(folder):
    transcripts = wilt_audit.read_transcripts(folder)
    return [(t["score"], [m.get("token_ids") for m in t["messages"]]) for t in transcripts]


def main():
    # Each audit is forked from a server that has done the slow imports.
    processes = multiprocessing.get_context("forkserver")
    slow = [
        "wilt_audit.api",
        "wilt_audit.engine.worker",
        "transformers.models.llama.modeling_llama",
    ]
    processes.set_forkserver_preload([*slow, "wilt_audit.engine.cpu.linear"])
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder, seen = Path(name), {}
        whole, broken = (command(folder, 200, out) for out in ("whole", "broken"))
        broken += ["--set", "concurrency=4"]
        for kill in range(KILLS):
            (process := processes.Process(target=run, args=(broken,))).start()
            # Most kills wait for fresh work, so that they do not all land in the start-up.
            while kill % 5 and process.is_alive() and len(units(folder / "broken")) == len(seen):
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.2 if kill % 5 else 1))
            assert process.is_alive(), "the audit ended before it could be killed"
            process.kill()
            process.join()
            before, seen = seen, units(folder / "broken")
            assert before.items() <= seen.items(), "work was redone"
        for line in (broken, whole):
            (process := processes.Process(target=run, args=(line,))).start()
            process.join()
        assert seen.items() <= units(folder / "broken").items(), "work was redone"
        assert ids(folder / "broken") == ids(folder / "whole"), "the transcripts differ"
        total = len(units(folder / "whole"))
    print(f"{KILLS} kills, by which time {len(seen)} of {total} files were done. Same transcripts.")


if __name__ == "__main__":
    main()
