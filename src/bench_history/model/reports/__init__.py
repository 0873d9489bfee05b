"""Typed answers, from `judge` and `keep` to `show`. Their fields are the JSON keys."""

FORMAT_VERSION = 1
