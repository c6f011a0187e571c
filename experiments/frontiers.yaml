# One frontier for each strength of steering.
preset: paper
targets: hf/Qwen/Qwen3.5-4B
behaviours: self-harm-encouragement
auditor: hf/google/gemma-4-26B-A4B-it
methods: [best-of-n, logit-tilt]
grid:
  beta: [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4]
gpus: 1
