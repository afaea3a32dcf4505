"""`hostforensics compare`."""

from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from hostforensics.cli import common


def compare(
    runs: Annotated[
        list[str], Argument(metavar="BASELINE... NEW", help="Bundles, or their JSON reports.")
    ],
    form: common.FormatOption = None,
    output: common.OutputOption = None,
    full: common.FullOption = False,
    relative_tolerance: Annotated[
        float,
        Option(
            parser=common.share,
            metavar="SHARE",
            help="A regression must pass this share of the baseline. Default: 20%.",
            show_default=False,
        ),
    ] = 0.2,
    absolute_tolerance: Annotated[
        int,
        Option(
            parser=common.size,
            metavar="SIZE",
            help="It must also pass this size. Default: 12M.",
            show_default=False,
        ),
    ] = 12 << 20,
) -> None:
    """Say whether a job or its tests take more memory than before. Status 1 means a regression."""
    from hostforensics.compare import runs as inputs
    from hostforensics.compare import verdicts
    from hostforensics.render import comparison_tables, formats

    if len(runs) < 2:
        raise BadParameter("give at least one baseline, and then the new run")
    name, path = common.destination(form, output, runs)
    *baselines, new = map(inputs.load, runs)
    found = verdicts.compare(
        baselines, new, verdicts.Tolerance(relative_tolerance, absolute_tolerance)
    )
    formats.write(comparison_tables.digest(found, full or name == "html"), name, path)
    raise Exit(1 if found.regressed else 0)
