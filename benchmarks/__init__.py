"""Measures the collection beside its peers, on throwaway hosts. `make bench` runs it."""
