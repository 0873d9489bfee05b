"""The runs that a project can see, stored or not, and their scores ready to compare."""
