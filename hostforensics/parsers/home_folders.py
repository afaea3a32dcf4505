"""The place in a path that holds a login name."""

# A login's name follows this, up to the next slash. It can have spaces, as a domain account's does.
ABOVE_HOMES = r"/(?:home|[Uu]sers|run/media)/"
