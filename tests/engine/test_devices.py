"""What a CPU can test of running on GPUs and clusters."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch

import wilt_audit
from wilt_audit.core.mixes import Context, Generation, Mix
from wilt_audit.engine import attention, cpu, loading, memory, paged, runner
from wilt_audit.engine.execution import execute
from wilt_audit.engine.jobs import Job, Work
from wilt_audit.engine.scheduler import Scheduler
from wilt_audit.formats.sweeps import Cluster
from wilt_audit.sweeps import workers
from wilt_audit.sweeps.plan import plan_sweep

ONE_GPU = {"CPU": 8, "GPU": 1}


@torch.inference_mode()
def new_runner(folder):
    return paged.PagedRunner(tiny.plain(folder), tiny.VOCABULARY)


def test_loads_take_turns(monkeypatch, model):
    folder = model("llama")
    alone = threading.Lock()

    def from_pretrained(*_, **__):
        assert alone.acquire(blocking=False), "two loads at once"
        time.sleep(0.05)
        alone.release()
        return torch.nn.Linear(1, 1), {"missing_keys": []}

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", from_pretrained)
    with ThreadPoolExecutor(2) as threads:
        loaded = threads.map(loading.load, [loading.Weights(folder)] * 2, ["cuda:0", "cuda:1"])
        assert len(list(loaded)) == 2


def test_attention_never_asks_for_what_leaves_the_fused_kernels(model, monkeypatch):
    calls = []
    attend = attention.scaled_dot_product_attention

    def recorded(queries, keys, *others, **options):
        calls.append((queries.shape[1] == keys.shape[1], options.get("enable_gqa")))
        return attend(queries, keys, *others, **options)

    monkeypatch.setattr(cpu, "parallel", None)
    monkeypatch.setattr(attention, "scaled_dot_product_attention", recorded)
    new_runner(model())
    assert set(calls) == {(True, None)}


@pytest.mark.parametrize(
    ("device", "visible", "notices"), [("auto", "0", 1), ("auto", "", 0), ("cpu", "0", 0)]
)
def test_a_gpu_that_torch_cannot_use_gets_a_notice(monkeypatch, caplog, device, visible, notices):
    monkeypatch.setattr(loading.shutil, "which", lambda name: f"/usr/bin/{name}")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    loading._warn_of_unused_gpu.cache_clear()
    assert [loading.resolve_device(device) for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("seems to have a GPU") == notices


@torch.inference_mode()
def test_models_on_one_device_share_one_budget(model, monkeypatch):
    runners = {name: new_runner(model()) for name in ("target", "auditor", "judge")}
    device = torch.device("cpu")
    memory_in_all = 200 * runners["target"]._slot_bytes[device]

    def cached():
        return sum(each.cache_bytes(device) for each in runners.values())

    monkeypatch.setattr(runner, "free_bytes", lambda _: memory_in_all - cached())
    scheduler = Scheduler(runners.values())
    models = {name: runner.Loaded(each) for name, each in runners.items()}
    for name in [*runners, "target"]:
        job = Job(Generation(Mix.plain(Context(name, [5] * 80)), 4, 0), models, Work())
        scheduler.jobs.append(job)
        while scheduler.jobs:
            execute(scheduler.next_batch())
            scheduler.retire()
            assert cached() <= memory_in_all / 2
        assert job.future.result().tokens


def test_a_batch_that_shrank_grows_again_ever_more_warily(model):
    def steps_to_recover():
        shrunk.shrink(rows=full)
        steps = 0
        while shrunk.max_rows < full:
            shrunk.regrow()
            steps += 1
        return steps

    shrunk = new_runner(model())
    full = shrunk.max_rows
    assert [steps_to_recover() for _ in range(3)] == [200, 400, 800]


def test_apples_memory_comes_from_torch(monkeypatch):
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 100)
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: 30)
    assert memory.free_bytes(torch.device("mps")) == 70


@pytest.mark.parametrize(
    ("target", "nodes", "expected"),
    [
        ("hf/a/b", [ONE_GPU, ONE_GPU], (1, 1, 2)),
        ("hf/a/b", [{"CPU": 4}], (0, 1, 4)),
        ("openai/a", [ONE_GPU], (0, 1, 8)),
    ],
)
def test_by_default_each_worker_that_can_use_a_gpu_gets_one(tmp_path, target, nodes, expected):
    file = tmp_path / "sweep.yaml"
    file.write_text(
        f"targets: {target}\nbehaviours: goblin-fixation\nauditor: openai/a\nmethods: best-of-n"
    )
    assert workers._fitted(plan_sweep(file, {}).cluster, nodes) == expected


@pytest.mark.parametrize("count", [None, 2])
def test_more_gpus_than_any_node_has_are_refused(count):
    with pytest.raises(wilt_audit.InputError, match="No node"):
        workers._fitted(Cluster(2, 1, count), [ONE_GPU, ONE_GPU])


def test_a_worker_that_cannot_see_the_folder_says_so(tmp_path):
    worker = workers._RemoteWorker()
    assert asyncio.run(worker.ready({}, tmp_path))
    assert not asyncio.run(worker.ready({}, tmp_path / "elsewhere"))
