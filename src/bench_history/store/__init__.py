"""The schema, connections, migration, writing and queries. All SQL lives here."""
