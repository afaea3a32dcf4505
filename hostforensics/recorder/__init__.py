"""The lean process that polls a host, wraps a command and protects itself."""
