"""Logs, in stages: unwrap, strip prefixes, rejoin, recognise, assemble, group."""
