"""Writes hosts' lines as the role's variables. This package is private to the collection."""
