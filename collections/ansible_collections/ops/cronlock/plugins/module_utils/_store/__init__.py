"""What guards and modules both read on a host. This package is private to the collection."""
