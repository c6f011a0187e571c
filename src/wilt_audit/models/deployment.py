"""The sampling settings with which a model is deployed."""

import logging
from typing import Any

from ..core.model_settings import SAMPLING, ModelSettings

# The value at which each setting does nothing.
_NEUTRAL = {"top_k": 0, "top_p": 1, "min_p": 0, "repetition_penalty": 1}
_NOT_APPLIED = {
    "num_beams": 1,
    "typical_p": 1,
    "no_repeat_ngram_size": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "suppress_tokens": [],
    "bad_words_ids": [],
}

log = logging.getLogger(__name__)


def deployed_sampling(model: ModelSettings, config: dict[str, Any]) -> dict[str, Any]:
    """Lay a model's sampling settings over its checkpoint's, and drop those that do nothing."""
    if not model.generation_config:
        config = {}
    ignored = [key for key, off in _NOT_APPLIED.items() if config.get(key) not in (None, off)]
    if ignored:
        log.warning("%s is sampled without its checkpoint's %s.", model.name, ", ".join(ignored))

    own = {key: config[key] for key in SAMPLING if config.get(key) is not None}
    if config.get("do_sample") is False:
        own["temperature"] = 0
    if own.get("top_k") == -1:
        # As vLLM spells "no limit".
        del own["top_k"]
    checked = ModelSettings.parse({"name": model.name, **own}, f"{model.name}'s generation_config")
    settings = {"temperature": 1, **checked.sampling, **model.sampling}
    return {key: value for key, value in settings.items() if value != _NEUTRAL.get(key)}
