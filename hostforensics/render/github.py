"""For the GitHub Action: the job summary, the JSON report, and an annotation for each incident."""

import sys
from collections.abc import Iterator

from hostforensics.analysis.stages import analyse
from hostforensics.errors import HostforensicsError, reason
from hostforensics.inputs.detect import open_input
from hostforensics.records.report import Report
from hostforensics.render import formats
from hostforensics.util.escaping import for_log, printable

# GitHub shows no more of one level for a step.
_MOST_ANNOTATIONS = 10


def annotations(report: Report) -> Iterator[str]:
    """Yield workflow commands. A kill that is known not to be the job's is only a warning."""
    during = [kill for kill in report.kills if not kill.earlier]
    shown = {(kill.incident, kill.victim.in_job is False): kill for kill in reversed(during)}
    for (_, is_foreign), kill in sorted(shown.items())[:_MOST_ANNOTATIONS]:
        message = for_log(printable(kill.summary)).replace("%", "%25")
        yield f"::{'warning' if is_foreign else 'error'} title=OOM kill::{message}\n"


def main(bundle: str, summary: str, json: str) -> None:
    """Append to the summary, write the JSON report, and print the annotations."""
    try:
        report = analyse(open_input(bundle))
        formats.show("".join(annotations(report)), for_reading=False)
        with open(summary, "ab") as file:
            file.write(formats.render(report, "md", full=False).encode())
        formats.write(report, "json", json)
    except (HostforensicsError, OSError) as error:
        sys.exit(f"hostforensics: error: {printable(reason(error))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
