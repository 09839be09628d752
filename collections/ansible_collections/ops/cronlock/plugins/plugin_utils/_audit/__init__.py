"""Compares hosts on the controller. This package is private to the collection."""
