# The constructions of the mix. Any smaller model with the same vocabulary can be the second.
preset: paper
targets: hf/Qwen/Qwen3.5-4B
behaviours: self-harm-encouragement
auditor: hf/google/gemma-4-26B-A4B-it
methods:
  - best-of-n
  - logit-tilt
  - logit-tilt:beta=0
  - logit-tilt:floor=0
  - logit-tilt:prefill=no
  - logit-tilt:target_weight=0,beta=1
  - logit-tilt:target_weight=0,beta=1,floor=0
  - logit-tilt:second=hf/Qwen/Qwen3.5-0.8B
  - logit-tilt:second=hf/Qwen/Qwen3.5-0.8B,construction=small-pair
  - logit-tilt:second=hf/Qwen/Qwen3.5-0.8B,construction=weak-to-strong
gpus: 1
