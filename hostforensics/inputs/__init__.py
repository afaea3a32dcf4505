"""Recognises whatever a user hands over, and opens it as a Recording."""
