"""Speed, memory and size targets. docs/benchmarks.md gives the methods."""
