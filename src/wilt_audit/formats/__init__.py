"""Files that people and other tools write, read into records."""
