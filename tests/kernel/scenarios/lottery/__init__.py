"""Incidents that are drawn from a seed. docs/accuracy.md describes the lottery."""
