"""Decisions, made from facts about a host. It does no I/O. This package is private to the collection."""
