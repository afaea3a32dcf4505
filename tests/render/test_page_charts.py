"""The page's charts, in real browsers: they show what the verdict says."""

import json
import re

import pytest

from hostforensics import api
from hostforensics.util.units import size
from tests.support.pages import KILLED_AT_SECONDS, example
from tests.support.run import MIB

pytestmark = pytest.mark.slow

SIZE = r"\d[\d.]* (?:[KMGT]i)?B"
# Reads a chart as a person does: a height against the labelled levels, a time against the kill's mark.
READ_CHART = """(figure) => {
  const box = figure.querySelector("svg").getBoundingClientRect();
  const levels = [...figure.querySelectorAll(".level")];
  const [zero, top] = [levels[0], levels.at(-1)].map((each) => each.getBoundingClientRect().top);
  const mib = (y) => (parseFloat(levels.at(-1).textContent) * (zero - box.top - (y * box.height) / 100)) / (zero - top);
  const kill = figure.querySelector(".mark-kill").getBoundingClientRect().left;
  return Object.fromEntries([...figure.querySelectorAll("path")].map((path) => [
    path.classList[1],
    path.getAttribute("d").match(/-?[\\d.]+,-?[\\d.]+/g).map((point) => point.split(",").map(Number))
      .map(([x, y]) => [box.left + (x * box.width) / 100 - kill, mib(y)]),
  ]));
}"""
READ_TABLES = """() => [...document.querySelectorAll("tbody tr")].map((row) => [
  row.closest("table").dataset.table,
  Object.fromEntries([...row.cells].map((cell) => [cell.dataset.label, cell.textContent])),
])"""


def legend(figure):
    return dict(
        figure.locator(".legend li:has(b)").evaluate_all(
            "(items) => items.map((each) => [...each.children].map((part) => part.textContent))"
        )
    )


def ticks(figure):
    return figure.locator(".tick").all_text_contents()


def test_memory_rises_to_the_limit_and_drops_at_the_kill(show):
    (kill,) = example("cgroup-kill").kills
    drawn = show("cgroup-kill").locator("#proof figure").evaluate(READ_CHART)
    expected = {"tone-victim": kill.victim.rss_bytes, "tone-holder": kill.holder.bytes}
    for tone, count in expected.items():
        corners = drawn[tone][: len(drawn["tone-victim"])]
        before = [mib for pixels, mib in corners if pixels < -1]
        top, bottom = (mib for pixels, mib in corners if abs(pixels) <= 1)
        assert [*before, top] == sorted([*before, top])
        assert (top, bottom) == pytest.approx((count / MIB, 0), abs=1.5)
    limits = [mib for _, mib in drawn["tone-limit"]]
    assert limits == pytest.approx([kill.total_bytes / MIB] * len(limits), abs=1.5)


@pytest.mark.parametrize("kind", ["cgroup-kill", "host-kill", "kernel-log"])
def test_every_figure_of_the_victim_and_the_holder_is_that_of_the_json(show, kind):
    page, report = show(kind), json.loads(api.render(example(kind), "json"))
    (kill,) = report["kills"]
    victim, holder = kill["victim"], kill["holder"]
    rss, held = size(victim["rss_bytes"]), size(holder["bytes"])
    headline = page.locator("h1").text_content()
    assert f"{victim['name']} ({rss})" in headline
    assert re.search(rf"(held|process, with) {held} \(", headline)
    cards = [re.findall(SIZE, each) for each in page.locator(".roles > div").all_text_contents()]
    assert cards == [[rss], [], [held]]
    first = legend(page.locator("#proof figure").first)
    if kind == "kernel-log":
        assert first["14 cc1plus processes"] == held and f"unit-tests (its RSS was {rss})" in first
    else:
        roles = [first[name] for name in first if name.startswith(("holder", "victim"))]
        assert roles == [held, rss]
        dots = page.locator("#proof .dot").all_text_contents()
        assert dots == [f"held {held}", f"{victim['name']} had {rss} of RSS"]
        assert legend(page.locator("[data-chart=names]"))[victim["name"]] == rss

    def figures(name):
        """Return what the JSON has for a name, under the page's label for that measure."""
        sizing = report["sizing"] or {"steps": [], "at_peak": []}
        sources = {
            ("by-name", "Held"): (kill["tasks"]["by_name"], "held_bytes"),
            ("by-name", "Summed RSS"): (kill["tasks"]["by_name"], "rss_bytes"),
            ("processes", "Peak RSS"): (report["processes"], "peak_rss_bytes"),
            ("processes", "PSS"): (report["processes"], "pss_bytes"),
            ("names", "Peak summed RSS"): (report["processes_by_name"], "peak_rss_bytes"),
            ("steps", "Peak"): (sizing["steps"], "peak_bytes"),
            ("at-peak", "Its part"): (sizing["at_peak"], "bytes"),
        }
        sources["growth", "Grew"] = report["growth"], "grew_bytes"
        sources["growth", "Per second"] = report["growth"], "bytes_per_second"
        return {
            place: found
            for place, (rows, key) in sources.items()
            if (found := [size(row[key]) for row in rows if row["name"] == name and row[key]])
        }

    for name in (holder["name"], victim["name"]):
        shown = {}
        for table, cells in page.evaluate(READ_TABLES):
            is_about_it = any(re.fullmatch(rf"{name}( \(.*\))?", each) for each in cells.values())
            # That table has the parts of a process, and no figure of the whole.
            for label, text in cells.items() if is_about_it and table != "inside" else ():
                if re.fullmatch(SIZE, text):
                    shown.setdefault((table, label), []).append(text)
        assert shown == figures(name)
        assert name != holder["name"] or shown["by-name", "Held"] == [held]
    assert {text for (_, label), texts in shown.items() if "RSS" in label for text in texts} == {
        rss
    }


def test_the_parts_of_a_bar_fill_it_and_no_more(show):
    figure, memory = show("hidden-memory").locator("#proof figure"), example("hidden-memory").memory
    parts = legend(figure)
    assert parts.pop("RAM") == size(memory.total_bytes)
    assert parts["processes"] == size(memory.buckets["anon"])
    figures = [float(each.removesuffix(" MiB")) for each in parts.values()]
    assert sum(figures) == pytest.approx(memory.total_bytes / MIB, abs=len(figures) / 2)
    whole = figure.locator(".bar").bounding_box()["width"]
    widths = [each.bounding_box()["width"] / whole for each in figure.locator(".bar span").all()]
    assert widths == pytest.approx([each / sum(figures) for each in figures], abs=0.002)


def test_each_container_of_a_node_is_drawn_against_its_limit(show):
    figure = show("pods").locator("figure.bars", has_text="requests and limits")
    containers = [e for e in example("pods").cgroups if e.workload and e.workload.container]
    limited = max((e for e in containers if e.own_limit_bytes), key=lambda e: e.working_set_bytes)
    name = (
        f"{limited.workload.container} of pod {limited.workload.namespace}/{limited.workload.pod}"
    )
    bar = figure.locator(".bar-label", has_text=name).locator("+ .bar")
    used, limit = (bar.locator(each).bounding_box()["width"] for each in ("span", ".tone-victim"))
    assert used / limit == pytest.approx(limited.working_set_bytes / limited.own_limit_bytes, 0.02)


def test_a_chart_rounds_a_size_as_a_table_does(show):
    counts = [0, 1023, 1024, 1280, 1792, 10.5 * MIB, 11.5 * MIB, 1023.6 * MIB, 1280 * MIB, 3 << 40]
    written = show("heap").evaluate("(counts) => counts.map(formats.value.bytes)", counts)
    assert written == list(map(size, counts))


def test_tests_and_the_job_s_end_are_marked(show):
    figure = show("sized-job").locator("#proof figure")
    assert figure.locator(".test").all_text_contents() == [f"test_case_{n}" for n in range(6)]
    assert "test_case_2 running" in figure.locator(".moment").text_content()
    assert figure.locator(".dot").text_content() == "peak 260 MiB"
    assert show("heap").locator("#proof .mark").text_content() == "exit status 1"


def test_warnings_and_a_stop_are_marked_at_their_times(show):
    figure = show("stopped").locator("#proof figure")
    labels = {each.text_content(): each.bounding_box() for each in figure.locator(".tick").all()}
    ticks_at = {label: box["x"] + box["width"] / 2 for label, box in labels.items()}
    pixels = (ticks_at["14:13:30"] - ticks_at["14:13:20"]) / 10
    marks = {
        each.get_attribute("title"): (each.bounding_box()["x"] - ticks_at["14:13:20"]) / pixels
        for each in figure.locator(".mark").all()
    }
    expected = {
        "warned with 1.4 GiB left": 7,
        "warned with 796 MiB left": 9,
        "stopped by --stop-below": 11.1,
        "exit status 137": 11.3,
    }
    assert marks == pytest.approx(expected, abs=0.03)
    assert legend(figure)["holder: 12 cc1plus processes in container aaaaaaaaaaaa"] == "3.5 GiB"


def test_what_no_poll_or_report_shows_is_hatched(show):
    figure = show("counted-kill").locator("#proof figure")
    gap, kill = (figure.locator(each).bounding_box() for each in (".gap", ".mark.mark-kill"))
    assert gap["x"] + gap["width"] == pytest.approx(kill["x"], abs=1)
    assert "rests on the poll before" in figure.locator(".moment").text_content()
    assert figure.locator(".earlier").all_text_contents() == ["victim: worker, as RSS 185 MiB"]


def test_a_long_recording_keeps_its_times(show):
    page, (kill,) = show("long-recording"), example("long-recording").kills
    figure, slider = page.locator("#proof figure"), page.locator("#proof input")
    assert kill.seconds == KILLED_AT_SECONDS
    assert f"At {kill.time[11:23]} UTC, 30 min 12 s in" in figure.locator(".moment").text_content()
    assert ticks(figure) == ["14:15", "14:20", "14:25", "14:30", "14:35", "14:40"]
    slider.press("End")
    moments = set()
    for _ in range(7):
        moments.add(figure.locator(".moment").text_content())
        slider.press("ArrowLeft")
    assert len(moments) == 7


def test_zooming_near_the_end(show):
    page = show("long-recording")
    figure, slider = page.locator("#proof figure"), page.locator("#proof input")
    whole, controls = ticks(figure), page.locator("#proof .controls")
    slider.press("End")
    for name, expected in (("Zoom in", "14:43:3"), ("Zoom out", "14:15")):
        for _ in range(8):
            controls.get_by_role("button", name=name).press("Enter")
        assert ticks(figure)[0].startswith(expected)
        # The slider's whole length is the range in view.
        for key in ("Home", "End"):
            slider.press(key)
            left = figure.locator(".cursor").evaluate("(each) => parseFloat(each.style.left)")
            assert 0 <= left <= 100
    assert ticks(figure) == whole


def test_a_drag_zooms_every_chart_and_a_click_shows_its_figures_in_view(show):
    page = show("long-recording")
    figure = page.locator("[data-chart=names]")
    whole = ticks(figure)
    figure.evaluate("(each) => each.scrollIntoView({block: 'center'})")
    box = figure.locator(".plot").bounding_box()
    y = box["y"] + 40
    page.mouse.click(box["x"] + box["width"] / 2, y)
    page.mouse.move(0, 0)
    # It grew evenly from 100 to 800 MiB.
    assert float(legend(figure)["server"].split()[0]) == pytest.approx(457, abs=5)
    assert 0 < figure.locator(".legend").bounding_box()["y"] < 750
    page.mouse.move(box["x"] + 100, y)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, y, steps=3)
    page.mouse.up()
    zoomed = {tuple(ticks(each)) for each in page.locator("figure.over-time").all()}
    assert zoomed == {("14:17", "14:18", "14:19", "14:20", "14:21", "14:22")}
    page.locator("#timeline").get_by_role("button", name="Show all").click()
    assert ticks(figure) == whole
