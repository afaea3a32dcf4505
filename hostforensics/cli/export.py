"""`hostforensics export`."""

from click import Choice, argument, command, option

from hostforensics.cli import common
from hostforensics.util import lean_analysis


@command()
@argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@option("--output", "-o", required=True, metavar="DIR", help="The folder for the tables.")
@option("--format", "form", type=Choice(["csv", "parquet"]), default="csv", help="Default: csv.")
@common.private_option
@common.host_names_option
def export(
    inputs: tuple[str, ...], output: str, form: str, private: bool, host_names: bool
) -> None:
    """Write polls, processes, cgroups, kills, GPUs and tests as tables, for DuckDB or Spark.

    An INPUT is a bundle, a folder of them, or whatever `report` reads.
    """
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
