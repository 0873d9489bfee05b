"""Typed answers, as `judge` and `keep` return them and `show` receives them. Their fields are the JSON keys."""

FORMAT_VERSION = 1
