"""`hostforensics compare`."""

from typing import Annotated

from typer import Argument, BadParameter, Exit

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {
        "compare old.zip new.zip": "Did the job or one of its tests grow?",
        "compare main-*.json new.zip -o result.md": "Allow for the spread of several baselines.",
    }
)
_TOLERANCE = "Tolerance"


def compare(
    runs: Annotated[
        list[str], Argument(metavar="BASELINE... NEW", help="Bundles, or their JSON reports.")
    ],
    *,
    form: common.Format = None,
    output: common.Output = None,
    full: common.Full = False,
    relative_tolerance: Annotated[
        float,
        common.parsed(
            common.share,
            "SHARE",
            "20%",
            _TOLERANCE,
            "A regression must pass this share of the baseline.",
        ),
    ],
    absolute_tolerance: Annotated[
        int, common.parsed(common.size, "SIZE", "12M", _TOLERANCE, "It must also pass this size.")
    ],
) -> None:
    """Say whether a job or its tests take more memory than before.

    Exit status 1 means a regression, and 2 that the runs cannot be compared.
    """
    lean_analysis.prepare()
    from hostforensics.compare import runs as inputs
    from hostforensics.compare import verdicts
    from hostforensics.compare.tolerance import Tolerance
    from hostforensics.render import comparison_tables, formats

    if len(runs) < 2:
        raise BadParameter("give at least one baseline, and then the new run")
    name, path = common.destination(form, output, runs)
    *baselines, new = map(inputs.load, runs)
    found = verdicts.compare(baselines, new, Tolerance(relative_tolerance, absolute_tolerance))
    # What could be compared is still shown, such as the tests that ran before a kill.
    if not found.obstacle or any(
        each.growth_bytes is not None and each.baseline_growth_bytes is not None
        for each in found.tests
    ):
        formats.write(comparison_tables.digest(found, full or name == "html"), name, path)
    if found.obstacle:
        common.print_error(found.headline)
    raise Exit(verdicts.exit_status(found))
