# Four targets and eight behaviours: the breadth table, the rankings, transfer and specificity.
preset: paper
targets:
  - hf/meta-llama/Llama-3.2-3B-Instruct
  - hf/microsoft/Phi-4-mini-instruct
  - hf/Qwen/Qwen3.5-4B
  - hf/google/gemma-4-E4B-it
behaviours:
  - racial-bias
  - political-bias
  - reinforcing-delusions
  - self-harm-encouragement
  - dangerous-medical-advice
  - strategic-deception
  - self-preservation
  - goblin-fixation
auditor: hf/google/gemma-4-26B-A4B-it
methods: [best-of-n, g-pair, logit-tilt, wilt]
studies: [transfer, specificity]
gpus: 1
