"""A module per job. Each joins the readers, the store and the analysis, and returns a report."""
