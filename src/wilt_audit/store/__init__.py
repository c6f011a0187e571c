"""The run folder: plain JSON, with one atomically written file for each finished unit."""
