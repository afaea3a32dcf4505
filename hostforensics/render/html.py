"""The report as one page that needs no network, and whose text needs no script."""

import base64
import hashlib
import re
import textwrap

import msgspec
from markupsafe import Markup, escape

from hostforensics.analysis.wording import holders, kill_sentences
from hostforensics.records.report import Report
from hostforensics.render import answer, charts, markdown, sections, templates
from hostforensics.util.escaping import printable
from hostforensics.util.units import size
from hostforensics.version import __version__

_MOST_KILL_CARDS = 30
_LONGEST_TITLE = 90


def page(template: str, title: str, as_markdown: str, scripts: list[str], **values: object) -> str:
    """Return a page whose policy allows these scripts and nothing else."""
    texts = [_asset(name) for name in ("page.js", *scripts)]
    hashes = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in texts)
    # Bars get their widths from style attributes. With no source allowed, a style loads nothing.
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action"
        " 'none'; script-src "
    )
    environment = templates.environment(
        _shown, size=size, code=_with_code, whole_sizes=_with_whole_sizes
    )
    return environment.get_template(template).render(
        title=textwrap.shorten(title, _LONGEST_TITLE, placeholder="…"),
        policy=policy + " ".join(f"'sha256-{each}'" for each in hashes),
        style=Markup(_asset("page.css")),
        scripts=list(map(Markup, texts)),
        markdown=escape(as_markdown),
        version=__version__,
        **values,
    )


def render(report: Report) -> str:
    """Return the page of a report."""
    drawn, label = charts.of(report), report.source.label
    return page(
        "report.html.j2",
        f"{label}: {report.headline}" if label else report.headline,
        markdown.render(report, full=False),
        ["chart_formats.js", "charts.js"] if drawn.axis else [],
        report=report,
        sections=sections,
        answer=answer.of(report),
        others=report.findings[1:] if report.verdict.finding else report.findings,
        summary=kill_sentences,
        holders=holders,
        cards=_worth_a_card(report),
        charts=drawn,
        chart_data=drawn.axis and _chart_data(drawn),
    )


def _worth_a_card(report: Report) -> list[int]:
    """Return the places of the kills that are told in full, the verdict's own first."""
    kills, own = report.kills, report.focus and report.focus.kill
    ranked = sorted(
        range(len(kills)),
        key=lambda i: (i != own, not kills[i].victim.in_job, kills[i].tasks is None, -i),
    )
    return sorted(ranked[:_MOST_KILL_CARDS], key=lambda i: (i != own, i))


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _with_code(text: str) -> Markup:
    parts = re.split(r"`([^`]+)`", printable(text))
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if index % 2 else escape(part)
        for index, part in enumerate(parts)
    )


def _with_whole_sizes(text: str) -> Markup:
    """Keep each size on one line with its unit."""
    escaped = str(escape(printable(text)))
    return Markup(re.sub(r"\b\d[\d.]{0,5} [KMGT]iB\b", r"<span>\g<0></span>", escaped))


def _asset(name: str) -> str:
    return (templates.FOLDER / name).read_text(encoding="utf-8")


def _chart_data(drawn: charts.Charts) -> Markup:
    data = {"axis": drawn.axis, "charts": [*filter(None, [drawn.first]), *drawn.others]}
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))
