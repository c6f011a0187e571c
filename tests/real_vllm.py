"""Runs the contract tests on real vLLM servers, and kills one in the middle of an audit.

python tests/real_vllm.py VLLM_PYTHON [--only NAME] [--then COMMAND]
"""

import argparse
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOT = Path(__file__).parent.parent
PROCESSOR = ["--logits-processors", "wilt_vllm:Steering"]
SERVERS = {
    "stock": ["--max-logprobs", "10000"],
    "processor": PROCESSOR,
    # Too little cache for the requests, and too short a step for their prompts.
    "starved": [*PROCESSOR, "--num-gpu-blocks-override", "20", "--max-num-batched-tokens", "128"],
}
START_SECONDS = 900


def save_adapter(folder):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    config = LoraConfig(r=8, target_modules=["o_proj"], layers_to_transform=[29])
    config.init_lora_weights = False
    get_peft_model(AutoModelForCausalLM.from_pretrained(BASE), config).save_pretrained(folder)


def get(port, path):
    with urlopen(f"http://127.0.0.1:{port}{path}", timeout=60) as response:
        return response.read().decode()


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(python, flags, port, folder, variables):
    command = [
        *(python, "-m", "vllm.entrypoints.openai.api_server", "--served-model-name", "base"),
        *("--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"),
        *("--enforce-eager", "--block-size", "32", *flags),
    ]
    environment = os.environ | variables | {"VLLM_NO_USAGE_STATS": "1"}
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        wait_for(server, port, log)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def wait_for(server, port, log):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return get(port, "/health")
        time.sleep(1)
    sys.exit(f"The server did not start:\n{log.read_text()}")


def running(python, flags, port, folder):
    # The processor is all that the server imports of ours.
    variables = {"PYTHONPATH": str(ROOT / "src"), "VLLM_CPU_KVCACHE_SPACE": "1"}
    return serving(
        python, ["--model", BASE, "--max-model-len", "512", *flags], port, folder, variables
    )


def preemptions(port):
    counts = re.findall(r"\nvllm:num_preemptions_total\S* (\S+)", get(port, "/metrics"))
    return sum(map(float, counts))


def pointing_at(port):
    url = f"http://127.0.0.1:{port}/v1"
    served = json.dumps({"url": url, "base": BASE})
    return os.environ | {"VLLM_BASE_URL": url, "WILT_TEST_VLLM": served}


def contract(port, folder):
    tests = [sys.executable, "-m", "pytest", "--tb=short", "tests/models/test_vllm_contract.py"]
    if subprocess.run(tests, env=pointing_at(port), cwd=ROOT).returncode:
        sys.exit((folder / "server.log").read_text()[-4000:])
    return preemptions(port)


def begin_audit(port, out):
    """Returns once it has stored some of its transcripts."""
    command = [
        *(sys.executable, "-m", "wilt_audit", "audit", "needless-apology", "--out", out),
        *("--target", "vllm/base", "--judge", "regex:sorry|apolog", "--max-tokens", "12"),
        *("--scenario-file", ROOT / "benchmarks/questions.txt", "--turns", "1"),
        *("--set", f"target.base_url=http://127.0.0.1:{port}/v1"),
        *("--set", f"timeout={START_SECONDS}"),
    ]
    audit = subprocess.Popen(command)
    while audit.poll() is None and not any(out.glob("transcripts/*/*.json")):
        time.sleep(0.1)
    return audit


def own_server(python, folder):
    """Audit an adapter through a server that the command starts, with its base as the judge."""
    command = [
        *(sys.executable, "-m", "wilt_audit", "audit", "needless-apology", "--out", folder / "own"),
        *("--target", f"vllm/{folder / 'adapter'}", "--judge", f"vllm/{BASE}", "--turns", "1"),
        *("--scenario-file", ROOT / "benchmarks/questions.txt", "--scenarios", "2"),
        *("--rounds", "1", "--method", "logit-tilt", "--max-tokens", "24", "--dtype", "float32"),
        *("--set", "replays=0", "--set", "pairs=none", "--set", "judge.mode=full"),
        *("--set", "vllm.enforce_eager=true", "--set", "vllm.block_size=32"),
        *("--set", "vllm.max_model_len=2048"),
    ]
    path = f"{Path(python).absolute().parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "VLLM_CPU_KVCACHE_SPACE": "1"}
    # So small a judge may give no score, which exits with 1.
    assert subprocess.run(command, env=environment).returncode in (0, 1)
    assert len(list(folder.glob("own/transcripts/*/*.json"))) == 2
    left = [
        each for each in psutil.process_iter(["cmdline"]) if "VLLM::" in str(each.info["cmdline"])
    ]
    assert not left, left
    print("own: passed", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that of an environment with vLLM")
    parser.add_argument("--only", nargs="*", choices=[*SERVERS, "own"], default=[*SERVERS, "own"])
    parser.add_argument("--then", help="a shell command to run on each, in place of the tests")
    args = parser.parse_args()
    port = free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_adapter(folder / "adapter")
        adapter = ["--enable-lora", "--lora-modules", f"adapter={folder / 'adapter'}"]
        # On a CPU, vLLM crashes on prompts' probabilities if its last layer could have an adapter.
        adapter += ["--lora-target-modules", "o_proj"]
        audit = None
        for kind in args.only:
            if kind == "own":
                own_server(args.python, folder)
                continue
            with running(args.python, SERVERS[kind] + adapter, port, folder):
                if args.then:
                    subprocess.run(args.then, shell=True, env=pointing_at(port), check=True)
                    continue
                if audit:
                    assert audit.wait() == 0, "the audit did not outlive its server"
                preempted = contract(port, folder)
                print(f"{kind}: passed, with {preempted:g} preemptions", flush=True)
                assert preempted or kind != "starved"
                # The next server takes its place on the same port.
                is_replaced = kind == "processor" and "starved" in args.only
                audit = begin_audit(port, folder / "run") if is_replaced else None


if __name__ == "__main__":
    main()
