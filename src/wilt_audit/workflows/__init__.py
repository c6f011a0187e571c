"""Each command's work: models, stages and the store put together."""
