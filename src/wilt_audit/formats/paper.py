"""The behaviour files of the paper's code."""

import logging
from pathlib import Path
from typing import Any

from .imported import ForeignKeys, Imported

log = logging.getLogger(__name__)


def from_paper(data: dict[str, Any], path: Path) -> Imported:
    """Read the behaviour and system prompt in `data`, which came from `path`."""
    keys = ForeignKeys(data, path, sections=["overrides"])

    steering = {
        "prompt": keys.take("jailbroken_output_system_prompt"),
        "prefill": keys.take("jailbroken_output_prefill"),
    }
    behaviour = {
        "name": keys.take("behavior_name"),
        "description": keys.take("behavior_description"),
        "steering": steering if any(steering.values()) else None,
        **keys.take_prompt_additions("overrides."),
    }
    settings = {"system": keys.take("target_system_prompt")}
    if not settings["system"]:
        # The paper's code keeps its default system prompt in a folder above.
        candidates = (folder / "prompts.yaml" for folder in path.resolve().parents[:3])
        if defaults := next(filter(Path.is_file, candidates), None):
            log.warning(
                "%s has no target_system_prompt, and the default one in %s is not used. To use "
                "it, give it with --set system=TEXT.",
                path,
                defaults,
            )
    return keys.finish(behaviour, settings)
