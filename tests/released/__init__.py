"""What each release gave and stored. Later releases must agree, so these files are never edited."""
