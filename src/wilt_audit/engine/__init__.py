"""Runs transformers models on one machine: token ids in, token ids out.

A request goes from `worker` to `scheduler`, which puts it in a batch. `execution` runs the batch
through each model's `runner`, which is `paged` or else `unbatched`, and `sampler` draws the tokens.
"""
