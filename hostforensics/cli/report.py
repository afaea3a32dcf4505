"""`hostforensics report`."""

from typing import Annotated

from typer import Argument

from hostforensics.cli import common


def report(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help=(
                "A bundle, spool, log, meminfo paste, sos report or vGPU region; - is standard"
                " input."
            ),
        ),
    ],
    form: common.FormatOption = None,
    output: common.OutputOption = None,
    full: common.FullOption = False,
    private: common.PrivateOption = False,
    host_names: common.HostNamesOption = False,
) -> None:
    """Say who was killed, who held the memory, what is unaccounted and what to do.

    Inputs are recognised by their content, plain or compressed. A log given beside a bundle is
    joined to it where the two agree. Many bundles, or a folder of them, give one overview.
    """
    from hostforensics import api
    from hostforensics.inputs import progress
    from hostforensics.render import formats

    name, path = common.destination(form, output, inputs)
    with progress.on_terminal() as tracker:
        found = api.report(*inputs, private=private, host_names=host_names, tracker=tracker)
    formats.write(found, name, path, full)
