"""Typed answers, as workflows return them and renderers receive them. Their fields are the JSON keys."""

FORMAT_VERSION = 1
