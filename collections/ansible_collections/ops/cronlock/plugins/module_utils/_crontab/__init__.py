"""The text of crontabs, for three crons. It does no I/O. This package is private to the collection."""
