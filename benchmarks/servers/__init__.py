"""Stand-ins that the benchmarks run as processes."""
