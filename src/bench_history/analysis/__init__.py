"""Pure functions from numbers to verdicts. Caveats come back as data."""
