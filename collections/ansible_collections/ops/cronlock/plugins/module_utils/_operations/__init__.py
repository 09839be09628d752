"""The steps of each module, which cronctl shares. This package is private to the collection."""
