"""Lay answers out. Nothing here decides anything."""
