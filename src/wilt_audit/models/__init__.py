"""Models that answer messages: local ones on the engine, and hosted ones through Inspect."""
