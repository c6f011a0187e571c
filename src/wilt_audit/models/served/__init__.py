"""The token model over a vLLM server. `model.py` chooses among its ways to decode."""
