"""Option types that several commands share."""

import re

import typer

from hostforensics.units import parse_duration, parse_size


def duration(text: str | float) -> float:
    """Parse a duration option. The default arrives here too."""
    try:
        return parse_duration(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def duration_or_zero(text: str | float) -> float:
    """Parse a duration option for which no time at all makes sense."""
    return 0.0 if re.fullmatch(r"0+(\.0*)?(ms|[smhd])?", str(text)) else duration(text)


def size(text: str | int) -> int:
    """Parse a size option."""
    try:
        return parse_size(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
