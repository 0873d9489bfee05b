"""Keep the history: store, label, list, copy and prune runs."""
