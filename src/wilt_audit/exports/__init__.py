"""A run's transcripts in forms that other tools read."""
