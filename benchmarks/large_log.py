"""Writes a chat log of 1 GB in three shapes, and times a draw of 1,000 chats from each."""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 10**9
WORDS = Path(__file__).with_name("questions.txt").read_text().split()


def chats(file):
    """Yield chats of two to six messages, until the file is large enough."""
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=chance.randint(10, 80))) for _ in range(5000)]
    number = 0
    while number % 1000 or file.tell() < SIZE:
        number += 1
        roles = ["user", "assistant"] * chance.randint(1, 3)
        messages = [{"role": role, "content": chance.choice(texts)} for role in roles]
        yield {"conversation_id": f"c{number}", "messages": messages}


def write(path):
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(chat) + "\n" for chat in chats(file))
        elif path.suffix == ".json":
            marks = iter("[")
            file.writelines(next(marks, ",") + json.dumps(chat) for chat in chats(file))
            file.write("]")
        else:
            table = csv.writer(file)
            table.writerow(["conversation_id", "role", "message", "created_at"])
            for chat in chats(file):
                for minute, message in enumerate(chat["messages"]):
                    sent = f"2026-03-01T09:0{minute}:00"
                    table.writerow([chat["conversation_id"], *message.values(), sent])


def main():
    for name in ("log.jsonl", "log.json", "log.csv"):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            words = "scan", "goblin-fixation", "--logs", path, "--samples", "1000", "--dry-run"
            began = time.monotonic()
            command = [sys.executable, "-m", "wilt_audit", *words]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            print(f"{name}: {time.monotonic() - began:.0f} s, {usage.ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
