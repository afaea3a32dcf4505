"""`hostforensics export`."""

from typing import Annotated, Literal

from typer import Argument, Option

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {"export bundles/ --format parquet -o tables": "Write the tables of a folder of bundles."}
)


def export(
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Bundles, folders of them, or whatever `report` reads."),
    ],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder for the tables.",
            rich_help_panel=common.OUTPUT,
        ),
    ],
    form: Annotated[
        Literal["csv", "parquet"],
        Option("--format", help="Parquet needs pyarrow.", rich_help_panel=common.OUTPUT),
    ] = "csv",
    private: common.Private = False,
    host_names: common.HostNames = False,
) -> None:
    """Write polls, processes, cgroups, kills, GPUs and tests as tables, for DuckDB or Spark."""
    lean_analysis.prepare(needs_pyarrow=form == "parquet")
    from hostforensics import api
    from hostforensics.inputs import progress

    with progress.on_terminal() as tracker:
        skipped = api.export(
            *inputs,
            folder=output,
            format=form,
            private=private,
            host_names=host_names,
            tracker=tracker,
        )
    common.warn(f"{each}; it is left out" for each in skipped)
