"""Tests against the newest vLLM's server, renderer and scheduler, with families' real templates.

python tests/newest_vllm.py VLLM_PYTHON PACKAGES [--only NAME]

That release needs CUDA, so `vllm_worker.py` stands in for its worker.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import tiny
from real_vllm import PROCESSOR, ROOT, free_port, preemptions, serving
from transformers import PreTrainedTokenizerFast

# Too little cache for the requests, and too short a step for their prompts.
STARVED = ["--max-num-batched-tokens", "256", "--num-gpu-blocks-override", "66"]
# By the name of its template in TRL: the token that ends a turn, and flags for its server.
FAMILIES = {
    "llama3_2": ("<|eot_id|>", ["--data-parallel-size", "2"]),
    "qwen3_5_think": ("<|im_end|>", STARVED),
    "gemma4_v10": ("<turn|>", []),
    "gptoss": ("<|return|>", []),
}
CONTROL = re.compile(r'<\|[a-z_"]+\|?>|<[a-z_]+\|>')


def save(folder, name, python, seed=0):
    template = distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja").read_text()
    if name == "gptoss":
        # vLLM renders its chats without the template, in the real vocabulary.
        file = folder.with_name("harmony.json")
        if not file.exists():
            subprocess.run([python, ROOT / "tests/harmony_tokenizer.py", file], check=True)
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(file), chat_template=template)
    else:
        tokenizer = tiny.tokenizer(template)
        tokenizer.add_tokens(sorted(set(CONTROL.findall(template))), special_tokens=True)
    tokenizer.eos_token = FAMILIES[name][0]
    family = "gpt_oss" if name == "gptoss" else "llama"
    sizes = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    tiny.save(folder, family, seed, **sizes)
    tokenizer.save_pretrained(folder)
    return folder


def check(name, python, packages, folder):
    base, adapter = save(folder / name, name, python), save(folder / "adapter", name, python, 1)
    (adapter / "adapter_config.json").write_text('{"r": 8}')
    flags = [
        *("--model", base, "--max-model-len", "2048", "--max-logprobs", "10000", *PROCESSOR),
        *("--worker-cls", "vllm_worker.Worker", "--distributed-executor-backend", "uni"),
        *("--enable-lora", "--lora-modules", f"adapter={adapter}", *FAMILIES[name][1]),
    ]
    path = os.pathsep.join(map(str, [packages, ROOT / "src", ROOT / "tests"]))
    variables = {"PYTHONPATH": path, "VLLM_TARGET_DEVICE": "cpu"}
    # These have it look for no Triton driver, and keep the worker in its engine's process.
    variables |= {"CUDA_VISIBLE_DEVICES": "", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
    port = free_port()
    with serving(python, flags, port, folder, variables):
        url = f"http://127.0.0.1:{port}/v1"
        served = {"url": url, "base": str(base), "is_random": True}
        # A random model with a real vocabulary has no token above any floor.
        chosen = ["-k", "chat_api or audit"] if name == "gptoss" else []
        tests = ["-m", "pytest", "--tb=short", "tests/models/test_vllm_contract.py", *chosen]
        environment = os.environ | {"WILT_TEST_VLLM": json.dumps(served)}
        if subprocess.run([sys.executable, *tests], env=environment, cwd=ROOT).returncode:
            sys.exit((folder / "server.log").read_text()[-4000:])
        print(f"{name}: passed, with {preemptions(port):g} preemptions", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that of an environment with vLLM's needs")
    parser.add_argument("packages", type=Path, help="a folder with the newest vLLM")
    parser.add_argument("--only", nargs="*", choices=FAMILIES, default=list(FAMILIES))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in args.only:
            check(name, args.python, args.packages.absolute(), Path(folder))


if __name__ == "__main__":
    main()
