"""A Report as text, Markdown, HTML or JSON."""
