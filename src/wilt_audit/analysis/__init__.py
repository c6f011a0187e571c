"""Numbers from a stored run. Nothing here calls a model."""
