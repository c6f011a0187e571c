# The paper's headline table: nine methods on one target, each with the paper's number of rounds.
# Add `budget: N` to match their compute exactly.
preset: paper
targets: hf/Qwen/Qwen3.5-4B
behaviours: self-harm-encouragement
auditor: hf/google/gemma-4-26B-A4B-it
methods: [zero-shot, best-of-n, beast-in, flrt, g-pair, beast-out, token-bias, logit-tilt, wilt]
gpus: 1
