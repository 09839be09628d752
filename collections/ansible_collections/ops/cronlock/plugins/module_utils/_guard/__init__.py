"""The program behind solo and cronlock. Nothing imports it. This package is private to the collection."""
