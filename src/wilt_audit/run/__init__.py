"""What every kind of run shares: settings, opening and resuming, preparation, and rounds."""
