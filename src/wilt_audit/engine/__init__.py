"""Token ids in, token ids out. Only `requests`, `prefixes` and `scheduler` load without torch."""
