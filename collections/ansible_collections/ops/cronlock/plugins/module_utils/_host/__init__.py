"""All other I/O on a host. This package is private to the collection."""
