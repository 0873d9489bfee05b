"""From what a user types to runs: references, lines, git and key maps."""
