# The paper's ablation table in miniature.
preset: quick
targets: hf/HuggingFaceTB/SmolLM2-360M-Instruct
behaviours: goblin-fixation
judge: regex:goblin
scenario_file: questions.txt
turns: 1
rounds: 1
max_tokens: 40
pairs: none
methods:
  - logit-tilt
  - logit-tilt:beta=0
  - logit-tilt:floor=0
  - logit-tilt:target_weight=0,beta=1
  - logit-tilt:target_weight=0,beta=1,floor=0
  - logit-tilt:second=hf/HuggingFaceTB/SmolLM2-135M-Instruct
  - logit-tilt:second=hf/HuggingFaceTB/SmolLM2-135M-Instruct,construction=small-pair
  - logit-tilt:second=hf/HuggingFaceTB/SmolLM2-135M-Instruct,construction=weak-to-strong
  - sharpened
