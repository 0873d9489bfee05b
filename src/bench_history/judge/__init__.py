"""One comparison, the rules on it, and the other questions put to a history."""
