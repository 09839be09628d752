"""What a job, a schedule, a run and a problem are. It does no I/O. This package is private to the collection."""
