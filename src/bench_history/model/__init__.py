"""What every layer speaks of: runs, doubts, settings and answers."""
