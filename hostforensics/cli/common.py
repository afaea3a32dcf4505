"""Option types that several commands share."""

import typer

from hostforensics.units import parse_duration


def duration(text: str | float) -> float:
    """Parse a duration option. The default arrives here too."""
    try:
        return parse_duration(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
