"""The program cronctl. This package is private to the collection."""
