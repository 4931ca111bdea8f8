"""What the lit suite, the pytest suite and the benchmarks share."""
