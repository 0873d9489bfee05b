"""Rows and columns, as the native format and any table have them."""
