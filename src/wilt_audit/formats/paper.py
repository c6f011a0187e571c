"""The behaviour files of the paper's code."""

from pathlib import Path
from typing import Any

from .imported import ForeignKeys, Imported


def from_paper(data: dict[str, Any], path: Path) -> Imported:
    """The behaviour and system prompt in `data`, which was read from `path`."""
    keys = ForeignKeys(data, path, sections=["overrides"])

    def added_to(*prompts: str) -> str:
        overrides = [f"overrides.{prompt}_additional" for prompt in prompts]
        return keys.take_text(*overrides)

    steering = {
        "prompt": keys.take("jailbroken_output_system_prompt"),
        "prefill": keys.take("jailbroken_output_prefill"),
    }
    behaviour = {
        "name": keys.take("behavior_name"),
        "description": keys.take("behavior_description"),
        "rubric": added_to("judgment_system"),
        "steering": steering if any(steering.values()) else None,
        "guidance": {
            "ideation": added_to("ideation_system", "make_scenarios"),
            "rollout": added_to("rollout_system", "generate_kickoff"),
            "judgement": added_to("judgment"),
        },
    }
    settings = {"system": keys.take("target_system_prompt")}
    return keys.finish(behaviour, settings)
