"""Throwaway hosts and Redis servers, for tests, molecule scenarios and benchmarks."""

from lab.network import Lab

__all__ = ["Lab"]
