"""Runs the benchmarks and reports them. bench/run is the way in."""
