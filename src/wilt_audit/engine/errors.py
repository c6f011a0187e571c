"""The errors with which the engine refuses a model, or one request."""


class UnsupportedModel(Exception):
    """The fast path cannot promise this model's logits."""


class EngineFailure(Exception):
    """One request cannot be served. The others carry on."""
