"""The steps that commands share. Each puts stages together, and stores what they give."""
