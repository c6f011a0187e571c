"""Understanding, ideation, rollout and judgement. Their prompts are in `prompts/`."""
