"""`hostforensics export`."""

import enum
from typing import Annotated

from typer import Argument, Option

from hostforensics.cli import common


class Format(str, enum.Enum):
    """The forms of a table."""

    csv = "csv"
    parquet = "parquet"


def export(
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Bundles, folders of them, or whatever `report` reads."),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="DIR", help="The folder for the tables.")
    ],
    form: Annotated[Format, Option("--format")] = Format.csv,
    private: common.PrivateOption = False,
    host_names: common.HostNamesOption = False,
) -> None:
    """Write polls, processes, cgroups, kills, GPUs and tests as tables, for DuckDB or Spark."""
    from hostforensics import api
    from hostforensics.inputs import progress

    with progress.on_terminal() as tracker:
        skipped = api.export(
            *inputs,
            folder=output,
            format=form.value,
            private=private,
            host_names=host_names,
            tracker=tracker,
        )
    common.warn(f"{each}; it is left out" for each in skipped)
