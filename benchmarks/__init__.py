"""Measures the targets in docs/performance.md. Run as root: `python -m benchmarks [NAME ...]`."""
