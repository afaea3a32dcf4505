"""Judgements that several rules need."""
