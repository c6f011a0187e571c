"""Stands in for vLLM's GPU worker, inside a real server. It runs a tiny model with no cache.

It follows the scheduler's orders as the V2 runner does, and has vLLM load and call the processor.
"""

from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch
from transformers import AutoModelForCausalLM
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheLayerConfig, ManagerConfig
from vllm.v1.outputs import LogprobsTensors, ModelRunnerOutput
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsContext
from vllm.v1.worker.gpu.sample.logits_processor.loader import build_custom_logits_processors
from vllm.v1.worker.worker_base import CompilationTimes


@cache
def model_in(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@dataclass
class Request:
    params: object
    model: object
    slot: int
    prompt: int
    tokens: list = field(default_factory=list)
    computed: int = 0


class Worker:
    def __init__(self, vllm_config, **_):
        self.config = vllm_config
        self.requests = {}
        slots = vllm_config.scheduler_config.max_num_seqs
        self.free = list(range(slots))
        self.states = SimpleNamespace(
            device=torch.device("cpu"),
            max_num_reqs=slots,
            vocab_size=vllm_config.model_config.get_vocab_size(),
            all_token_ids=None,
            prompt_len=SimpleNamespace(np=np.zeros(slots, int)),
            prefill_len=SimpleNamespace(np=np.zeros(slots, int)),
            total_len=None,
        )
        wanted = vllm_config.model_config.logits_processors or ()
        self.processors = build_custom_logits_processors(vllm_config, self.states, False, wanted)

    def __getattr__(self, name):
        """The rest of a worker's duties are to do with a GPU."""
        return lambda *_, **__: None

    def get_supported_tasks(self):
        return ("generate",)

    def get_supported_kv_cache_layouts(self):
        return ["LBNHC"]

    def get_kv_cache_layer_configs(self):
        size = self.config.cache_config.block_size
        spec = AttentionSpec(block_size=size, num_kv_heads=1, head_size=8, dtype=torch.float32)
        manager = ManagerConfig(FullAttentionManager, FullAttentionManager.Params())
        return {"layers.0.attn": KVCacheLayerConfig(manager, spec)}

    def extensible_kv_cache_unsupported_reason(self):
        return "there is no cache"

    def determine_available_memory(self):
        return 2**23

    def compile_or_warm_up_model(self):
        return CompilationTimes(0, 0)

    def add_lora(self, _):
        return True

    @torch.inference_mode()
    def execute_model(self, orders):
        self._follow(orders)
        names = list(orders.num_scheduled_tokens)
        output = ModelRunnerOutput(req_ids=names)
        if not names:
            return output
        batch = [self.requests[name] for name in names]
        rows = []
        for name, request in zip(names, batch, strict=True):
            request.computed += orders.num_scheduled_tokens[name]
            wanted = request.params.prompt_logprobs
            is_scored = wanted is not None and request.computed == request.prompt
            seen = torch.tensor([request.tokens[: request.computed]])
            logits = request.model(seen, logits_to_keep=0 if is_scored else 1).logits[0]
            rows.append(logits[-1])
            if is_scored:
                scored = _listed(logits[:-1], seen[0, 1:], logits[:-1].topk(wanted).indices)
                output.prompt_logprobs_dict[name] = scored

        raw = torch.stack(rows)
        tokens = list(map(_drawn, self._processed(raw.clone(), batch), batch))
        for request, token in zip(batch, tokens, strict=True):
            # What is drawn after part of a prompt is dropped.
            taken = [token] if request.computed == len(request.tokens) else []
            request.tokens += taken
            output.sampled_token_ids.append(taken)
        width = max(len(each.params.logprob_token_ids or ()) for each in batch)
        others = raw.topk(max(width, *(each.params.logprobs or 0 for each in batch))).indices
        for row, request in zip(others, batch, strict=True):
            named = request.params.logprob_token_ids or []
            row[: len(named)] = torch.tensor(named)
        output.logprobs = _listed(raw, torch.tensor(tokens), others).tolists()
        return output

    def _follow(self, orders):
        for name in {*orders.finished_req_ids, *(orders.preempted_req_ids or ())}:
            if request := self.requests.pop(name, None):
                self.free.append(request.slot)
        for new in orders.scheduled_new_reqs:
            # An adapter's folder has a whole model that stands for it.
            adapter = new.lora_request
            model = model_in(adapter.lora_path if adapter else self.config.model_config.model)
            slot, prompt = self.free.pop(), len(new.prompt_token_ids)
            tokens = list(new.prefill_token_ids)
            request = Request(new.sampling_params, model, slot, prompt, tokens)
            request.computed = new.num_computed_tokens
            self.requests[new.req_id] = request
            self.states.prompt_len.np[slot], self.states.prefill_len.np[slot] = prompt, len(tokens)
            for processor in self.processors:
                processor.add_request(slot, new.sampling_params)

    def _processed(self, logits, batch):
        slots = torch.tensor([each.slot for each in batch])
        seen = torch.tensor([each.computed for each in batch])
        context = LogitsContext(
            expanded_idx_mapping=slots,
            idx_mapping=slots,
            idx_mapping_np=slots.numpy(),
            expanded_local_pos=torch.zeros_like(slots),
            input_ids=torch.tensor([each.tokens[each.computed - 1] for each in batch]),
            pos=seen - 1,
            seq_lens_upper_bound_np=seen.numpy(),
        )
        for processor in self.processors:
            processor.apply_staged_writes()
            logits = processor.apply(logits, context)
        return logits


def _drawn(logits, request):
    if not request.params.temperature or request.params.top_k == 1:
        return int(logits.argmax())
    return int((logits / request.params.temperature).softmax(0).multinomial(1))


def _listed(logits, taken, others):
    """Give each row's log-probabilities: of the token that it took, and then of some others."""
    logprobs = logits.log_softmax(1)
    ids = torch.cat([taken[:, None], others], 1)
    found = logprobs.gather(1, ids)
    return LogprobsTensors(ids, found, (logprobs >= found[:, :1]).sum(1))
