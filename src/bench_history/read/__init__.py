"""Files to records: one module per format, listed in `formats`."""
