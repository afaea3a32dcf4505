"""The one model of a live job: which processes are its own, and what they hold together."""
