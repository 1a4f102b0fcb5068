"""The benchmarks' runners."""
