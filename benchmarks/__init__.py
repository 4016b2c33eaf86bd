"""Speed, memory and size targets. docs/measurements.md gives the methods."""
