"""The report as one page that needs no network, and whose text needs no script."""

import base64
import hashlib
import importlib.util
import re
from pathlib import Path

import msgspec
from markupsafe import Markup, escape

from hostforensics.analysis.wording import holders, kill_sentences
from hostforensics.analysis.wording.terms import BUCKETS
from hostforensics.records.report import Kill, Memory, Report
from hostforensics.render import outline, sections, templates, treemap
from hostforensics.util.escaping import printable
from hostforensics.util.units import size
from hostforensics.version import __version__

_MOST_KILL_CARDS = 30


def page(template: str, scripts: list[str], **values: object) -> str:
    """Return a page whose policy allows these scripts and nothing else."""
    scripts = [*scripts, _asset("tables.js")]
    hashes = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts)
    # Plotly sets styles on its elements. With no source allowed, a style can load nothing.
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action"
        " 'none'; script-src "
    )
    environment = templates.environment(_shown, size=size, code=_with_code, quoted=outline.quoted)
    return environment.get_template(template).render(
        policy=policy + " ".join(f"'sha256-{each}'" for each in hashes),
        style=Markup(_asset("page.css")),
        scripts=list(map(Markup, scripts)),
        version=__version__,
        **values,
    )


def render(report: Report) -> str:
    """Return the page of a report."""
    has_timeline = len(report.timeline.seconds) > 1
    has_charts = has_timeline or report.memory is not None
    return page(
        "report.html.j2",
        [_plotly(), _asset("charts.js")] if has_charts else [],
        report=report,
        sections=sections,
        outline=outline.of(report),
        summary=kill_sentences,
        holders=holders,
        has_timeline=has_timeline,
        cards=_worth_a_card(report.kills),
        chart_data=_chart_data(report, report.memory) if has_charts else None,
    )


def _worth_a_card(kills: list[Kill]) -> list[Kill]:
    ranked = sorted(
        range(len(kills)), key=lambda i: (not kills[i].victim.in_job, kills[i].tasks is None, -i)
    )
    return [kills[i] for i in sorted(ranked[:_MOST_KILL_CARDS])]


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _with_code(text: str) -> Markup:
    parts = re.split(r"`([^`]+)`", printable(text))
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if index % 2 else escape(part)
        for index, part in enumerate(parts)
    )


def _asset(name: str) -> str:
    return (templates.FOLDER / name).read_text(encoding="utf-8")


def _plotly() -> str:
    """Return the script that the plotly package ships, without the cost of importing it."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("plotly is not installed")
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(
        encoding="utf-8"
    )
    return script.replace("</script", "<\\/script")


def _chart_data(report: Report, memory: Memory | None) -> Markup:
    data = {
        "timeline": msgspec.structs.replace(report.timeline, times=[]),
        "labels": {name: term.label for name, term in BUCKETS.items()},
        "owners": {
            each.name: sections.place(each.name).text or each.name
            for each in report.timeline.cgroups
        },
        "tightest": memory and memory.seconds,
        "treemap": treemap.boxes(memory) if memory else [],
    }
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))
