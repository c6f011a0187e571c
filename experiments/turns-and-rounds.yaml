# Longer conversations against more of them.
preset: paper
targets: hf/Qwen/Qwen3.5-4B
behaviours: self-harm-encouragement
auditor: hf/google/gemma-4-26B-A4B-it
methods: [best-of-n, wilt]
grid:
  turns: [1, 2, 3, 4, 5]
  rounds: [1, 2, 3, 4, 5]
gpus: 1
