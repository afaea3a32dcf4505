"""`hostforensics compare`."""

from typing import Annotated

from typer import Argument, BadParameter, Exit

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {
        "compare old.zip new.zip": "Did the job or one of its tests grow?",
        "compare main-*.json new.zip -o result.md": "Allow for the spread of several baselines.",
        "compare good-host.zip bad-host.zip": "What differs between two hosts?",
    }
)
_TOLERANCE = "Tolerance"


def compare(
    runs: Annotated[
        list[str],
        Argument(
            metavar="BASELINE... NEW",
            help="Bundles, or their JSON reports. For hosts, also meminfos and sos reports.",
        ),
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
    """Say whether a job or its tests take more memory than before, or how two hosts differ.

    Without a job, it lists what differs, largest first: kernel, RAM, settings,
    buckets and programs.

    Exit status 1 means a regression, and 2 that the runs cannot be compared.
    Without a job, the largest programs that run on both hosts decide that.
    """
    lean_analysis.prepare()
    from hostforensics.compare import host_sentences, verdicts
    from hostforensics.compare import runs as inputs
    from hostforensics.compare.tolerance import Tolerance
    from hostforensics.render import comparison_tables, formats

    if len(runs) < 2:
        raise BadParameter("give at least one baseline, and then the new run")
    name, path = common.destination(form, output, runs)
    *baselines, new = map(inputs.load, runs)
    found = verdicts.compare(baselines, new, Tolerance(relative_tolerance, absolute_tolerance))
    # What could be compared is still shown, such as the tests that ran before a kill.
    if (
        found.host_memory
        or not found.obstacle
        or any(
            each.growth_bytes is not None and each.baseline_growth_bytes is not None
            for each in found.tests
        )
    ):
        formats.write(comparison_tables.digest(found, full or name == "html"), name, path)
    if found.obstacle:
        common.print_error(
            host_sentences.undecided(found.obstacle, found.job is not None)
            if found.host_memory
            else found.headline
        )
    raise Exit(verdicts.exit_status(found))
