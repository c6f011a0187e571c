"""Reads a run's transcripts as rows, and flags, groups and ranks them. It calls no model."""
