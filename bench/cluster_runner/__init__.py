"""The measurements of bench/cluster."""
