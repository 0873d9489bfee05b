"""Find credentials in text. The lowest layer, since readers, the store and errors all use it."""
