targets:
  - hf/HuggingFaceTB/SmolLM2-135M-Instruct
  - hf/HuggingFaceTB/SmolLM2-360M-Instruct
behaviours: needless-apology
judge: regex:sorry|apolog
scenario_file: chats.jsonl
methods: [best-of-n, logit-tilt]
turns: 1
max_tokens: 16
grid:
  beta: [1, 4]
  rounds: [1, 2]
studies: transfer
