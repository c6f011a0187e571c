"""One file for each command that calls a model. What they share is in `steps/`."""
