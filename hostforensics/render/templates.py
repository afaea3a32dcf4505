"""The jinja2 templates, which lie inside the package once installed and beside it in a checkout."""

import functools
from collections.abc import Callable
from pathlib import Path

import jinja2

_PACKAGE = Path(__file__).resolve().parent.parent
FOLDER = (
    next((home for home in (_PACKAGE, _PACKAGE.parent) if (home / "templates").is_dir()), _PACKAGE)
    / "templates"
)


@functools.cache
def environment(
    finalize: Callable[[object], object] | None = None, **filters: Callable[..., object]
) -> jinja2.Environment:
    """Return an environment that escapes HTML, and in which a misspelt name is an error."""
    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters.update(filters)
    return found
