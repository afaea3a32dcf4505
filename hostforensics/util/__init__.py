"""Small helpers that know nothing about memory."""
