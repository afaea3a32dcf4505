"""Typed observations: the vocabulary that the recorder and the analyst share."""
