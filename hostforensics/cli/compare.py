"""`hostforensics compare`."""

import sys

from click import BadParameter, argument, command, option

from hostforensics.cli import common
from hostforensics.util import lean_analysis


@command()
@argument("runs", nargs=-1, required=True, metavar="BASELINE... NEW")
@common.format_option
@common.output_option
@common.full_option
@option(
    "--relative-tolerance",
    type=common.share,
    default="20%",
    metavar="SHARE",
    help="A regression must pass this share of the baseline. Default: 20%.",
)
@option(
    "--absolute-tolerance",
    type=common.size,
    default="12M",
    metavar="SIZE",
    help="It must also pass this size. Default: 12M.",
)
def compare(
    runs: tuple[str, ...],
    form: str | None,
    output: str | None,
    full: bool,
    relative_tolerance: float,
    absolute_tolerance: int,
) -> None:
    """Say whether a job or its tests take more memory than before. Status 1 means a regression.

    Each run is a bundle, or its JSON report.
    """
    lean_analysis.prepare()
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
    sys.exit(1 if found.regressed else 0)
