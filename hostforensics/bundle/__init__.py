"""The spool and the zip, written and read. docs/bundle.md describes both."""
