"""Second opinions on stored transcripts: `rejudge`, `rescore`, `check-judge` and `label`."""
