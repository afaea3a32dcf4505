// Draws the charts of render/charts/, which share one range of time and one chosen moment.
// Everything is placed in per cent of its plot, so a chart fits paper even if it is not drawn again.
"use strict";

// Measures a plot's labels and gives each, the most needed first, the first free one of its places.
// A label that has none is removed: the legend has the limits and the marks too.
function placeLabels(plot) {
  const all = (selector) => [...plot.parentNode.querySelectorAll(selector)];
  const boxOf = (each) => each.getBoundingClientRect();
  const [frame, inner, dots] = [boxOf(plot.parentNode), boxOf(plot), all(".dot").map(boxOf)];
  const taken = [...all("figcaption, .moment").map(boxOf), ...dots];
  const overlap = (a, b) => a.left < b.right - 0.5 && b.left < a.right - 0.5 && a.top < b.bottom - 0.5 && b.top < a.bottom - 0.5;
  const isFree = (box) => frame.left <= box.left && box.right <= frame.right + 0.5 && !taken.some((each) => overlap(each, box));
  const grid = (box, lefts, tops) => tops.flatMap((top) => lefts.map((left) => new DOMRect(left, top, box.width, box.height)));
  const moves = new Map();

  function place(selector, placesOf = (box) => [box]) {
    for (const label of all(selector).filter((each) => !moves.has(each))) {
      const box = boxOf(label), found = placesOf(box, label).find(isFree);
      if (found) taken.push(found);
      moves.set(label, found && `translate(${found.left - box.left}px, ${found.top - box.top}px)`);
    }
  }

  // A dot's label may go to any row, so it always has a place. It avoids those nearer to another dot.
  function aroundDot(box, label) {
    const dot = boxOf(label.parentNode), middle = (each) => each.top + each.height / 2;
    const lefts = [dot.left - box.width, dot.right].filter((left) => inner.left <= left && left + box.width <= inner.right);
    const centred = Math.max(Math.min(dot.left - box.width / 2, inner.right - box.width), inner.left);
    const rows = [0, 1, 2, 3].flatMap((row) => [dot.top - (row + 1) * box.height, dot.bottom + row * box.height]);
    const misleads = (place) => dots.some((other) => Math.abs(middle(other) - middle(place)) < Math.abs(middle(dot) - middle(place)));
    return grid(box, [...lefts, centred], [box.top, ...rows]).sort((a, b) => misleads(a) - misleads(b));
  }

  place(".level span", (box) => grid(box, [Math.max(box.left, frame.left)], [box.top]));
  place(".tick, .test span");
  place(":is(.mark-kill, .mark-stop) .symbol");
  place(".symbol");
  place(".dot span", aroundDot);
  place(".limit-label", (box) => grid(box, [box.left, inner.right - box.width], [box.top, box.bottom]));
  place(".words", (box, label) => (moves.get(label.previousSibling) ? [box] : []));
  for (const [label, move] of moves) {
    if (move) label.style.transform = move;
    else label.remove();
  }
}

function drawCharts() {
  const { axis, charts } = JSON.parse(document.getElementById("chart-data").textContent);
  const { seconds, kinds } = axis;
  const SOURCES = {
    reported: ", by the kernel's report",
    estimated: ", which has no full report and rests on the poll before",
  };
  const TICK_PIXELS = 110, DRAG_PIXELS = 10, SHORTEST_RANGE_SECONDS = 0.25;

  const lastTime = Math.max(seconds.at(-1), axis.marks.at(-1)?.seconds ?? 0);
  const whole = [seconds[0], lastTime + ((lastTime - seconds[0]) / 50 || 1)];
  let range = whole;
  let chosen = axis.opens_at;

  const across = (t) => (100 * (t - range[0])) / (range[1] - range[0]);
  const isInRange = (t) => range[0] <= t && t <= range[1];
  const nearest = (t) =>
    seconds.reduce((best, each, index) => (Math.abs(each - t) < Math.abs(seconds[best] - t) ? index : best), 0);

  function span(className, text = "", place = {}) {
    const made = Object.assign(document.createElement("span"), { className, textContent: formats.visible(text) });
    for (const [side, percent] of Object.entries(place)) made.style[side] = `${percent}%`;
    return made;
  }

  function labelled(className, label, place) {
    const made = span(className, "", place);
    made.append(span("", label));
    return made;
  }

  // Returns a line's corners as [time, value]. A kill or an end gives two: the figure then, and the drop.
  function corners({ values, shape, seconds: own }) {
    const isStepped = shape !== "area" && shape !== "line";
    let before = null;
    const found = (own ?? seconds).flatMap((t, index) => {
      if (!own && kinds[index] === "sample") return [];
      const isDrop = !own && kinds[index] !== "poll";
      const [last, value] = [before, isDrop ? values[index] ?? before : values[index]];
      before = value;
      if (isStepped) return [[t, last], [t, value]];
      if (!isDrop) return [[t, value]];
      const next = values.find((each, later) => later > index && each !== null);
      if (value !== null) before = Math.min(value, next ?? value);
      return [[t, value], [t, before]];
    });
    return isStepped ? [...found, [shape === "limit" ? whole[1] : lastTime, before]] : found;
  }

  // Gives each line its corners as [time, top, bottom], with areas on top of one another.
  function stack(chart) {
    const floor = [];
    for (const line of chart.lines) {
      line.corners = corners(line).map(([t, value], index) => {
        if (line.shape !== "area") return [t, value];
        const bottom = floor[index] ?? 0;
        floor[index] = bottom + Math.max(value ?? 0, 0);
        return [t, value === null ? null : floor[index], bottom];
      });
    }
    const tops = chart.lines.map((line) => line.corners.reduce((most, [, top]) => Math.max(most, top ?? 0), 0));
    // The rest is room for the labels above the highest line.
    chart.top = 1.14 * Math.max(...tops, ...chart.dots.map((dot) => dot.value), 1);
  }

  function path(chart, line) {
    const timeAt = (index, step) => (line.corners[index + step] ?? line.corners[index])[0];
    const shown = line.corners.filter((_, index) => timeAt(index, 1) >= range[0] && timeAt(index, -1) <= range[1]);
    const point = (t, value) => `${across(t).toFixed(3)},${(100 - (100 * value) / chart.top).toFixed(2)}`;
    // Where a figure is missing, the line breaks.
    const pieces = [[]];
    for (const corner of shown) {
      if (corner[1] === null) pieces.push([]);
      else pieces.at(-1).push(corner);
    }
    const outline = (piece) => {
      const top = piece.map(([t, value]) => point(t, value)).join("L");
      // The step of no length makes a lone figure show as a dot.
      if (line.shape !== "area") return `M${top}h0`;
      return `M${top}L${piece.map(([t, , bottom]) => point(t, bottom)).reverse().join("L")}Z`;
    };
    const made = document.createElementNS("http://www.w3.org/2000/svg", "path");
    made.setAttribute("class", `${line.shape} tone-${line.tone}`);
    made.setAttribute("d", pieces.filter((piece) => piece.length).map(outline).join(""));
    return made;
  }

  function band(className, { start_seconds: start, end_seconds: end }, label) {
    const [left, right] = [Math.max(across(start), 0), Math.min(across(end), 100)];
    return right > left ? [(label ? labelled : span)(className, label, { left, width: right - left })] : [];
  }

  // Marks of one kind that would overlap are drawn once.
  function marks(width, hasSigns) {
    const pixel = (mark) => (across(mark.seconds) * width) / 100;
    const inRange = axis.marks.filter((mark) => isInRange(mark.seconds));
    const shown = new Map(inRange.map((mark) => [`${mark.kind} ${Math.round(pixel(mark) / 3)}`, mark]));
    return [...shown.values()].map((mark) => {
      const made = span(`mark mark-${mark.kind}`, "", { left: across(mark.seconds) });
      if (hasSigns) made.append(span("symbol"), span("words", mark.label));
      return Object.assign(made, { title: formats.visible(mark.label) });
    });
  }

  function draw(chart, index) {
    const [isFirst, width] = [index === 0, chart.plot.clientWidth];
    const up = (value) => (100 * value) / chart.top;
    const levels = formats.valueTicks(chart.unit, chart.top, isFirst ? 6 : 4)
      .map(([value, label]) => labelled("level", label, { bottom: up(value) }));
    const ticks = formats.timeTicks(axis, range, Math.max(width / TICK_PIXELS, 3))
      .map(([t, label]) => span("tick", label, { left: across(t) }));
    // One limit is named on the plot. The legend has the others.
    const limits = chart.lines.filter((line) => line.tone === "limit" || line.tone === "advised").slice(0, 1)
      .map(({ name, tone, values }) => {
        const value = values.findLast((each) => each !== null);
        return span(`limit-label tone-${tone}`, `${name} ${formats.value[chart.unit](value)}`, { bottom: up(value) });
      });
    const dots = chart.dots.filter((dot) => isInRange(dot.seconds))
      .map((dot) => labelled(`dot ${dot.side}`, dot.label, { left: across(dot.seconds), bottom: up(dot.value) }));
    const gaps = axis.gaps.flatMap((gap) => band("gap", gap));
    const tests = (isFirst ? axis.tests : []).flatMap((test) => band(`test test-${test.outcome}`, test, test.name.split("::").at(-1)));
    chart.cursor = span("cursor");
    chart.svg.replaceChildren(...chart.lines.map((line) => path(chart, line)));
    chart.plot.replaceChildren(chart.svg, ...levels, ...ticks, ...gaps, ...marks(width, isFirst), ...limits, ...dots, ...tests, chart.cursor);
  }

  function valueAt({ values, shape, seconds: own }, index) {
    const t = seconds[index];
    if (!own) return values[index];
    if (shape === "limit" || shape === "spans" || shape === "area") return values[own.findLastIndex((each) => each <= t)];
    // A reading counts for the moment that is nearest to it, and for the later ones.
    const [from, to] = [(t + (seconds[index - 1] ?? -Infinity)) / 2, (t + (seconds[index + 1] ?? Infinity)) / 2];
    return shape === "line" && own.at(-1) < from ? null : values[own.findLastIndex((each) => each <= to)];
  }

  function events(index) {
    const [before, t, after] = [seconds[index - 1] ?? -Infinity, seconds[index], seconds[index + 1] ?? Infinity];
    const here = axis.marks.filter((mark) =>
      mark.kind === "kill" ? kinds[index] !== "poll" && mark.seconds === t : (before + t) / 2 < mark.seconds && mark.seconds <= (t + after) / 2);
    const running = axis.tests.filter((test) => test.start_seconds <= t && t <= test.end_seconds);
    return [
      ...new Set(here.map((mark) => (mark.seconds === t ? mark.label : `${mark.label}, ${formats.elapsed(mark.seconds)} in`))),
      ...running.map((test) => `${test.name} running`),
    ];
  }

  // Writes a moment's figures under every chart, so that whichever is in view shows them.
  function show(index) {
    const [happening, poll] = [events(index), Math.max(kinds.lastIndexOf("poll", index), 0)];
    for (const chart of charts) {
      const hasFigures = chart.lines.some((line) => (line.seconds ? line.shape === "area" : line.shape !== "limit" && line.values[index] !== null));
      const at = hasFigures ? index : poll;
      const when = formats.moment(axis, seconds[at]);
      const start = at === index ? `${axis.timed ? "At" : "In"} ${when}${SOURCES[kinds[index]] ?? ""}` : `At the poll before, ${when}`;
      chart.moment.textContent = formats.visible([start, ...(at === index ? happening : [])].join(" · "));
      chart.cursor.style.left = `${across(seconds[index])}%`;
      for (const line of chart.lines) {
        const then = valueAt(line, at) ?? null;
        const value = then ?? valueAt(line, poll) ?? null;
        line.figure.textContent = value === null ? "no figure" : formats.value[chart.unit](value);
        const isEarlier = then === null && value !== null && line.shape !== "limit";
        line.figure.parentNode.classList.toggle("earlier", isEarlier);
        line.figure.className = value === null || isEarlier ? "faint" : "";
      }
    }
  }

  function choose(index) {
    const [first, last] = [seconds.findIndex(isInRange), seconds.findLastIndex(isInRange)];
    chosen = Math.min(Math.max(index, first), last);
    show(chosen);
    const words = formats.visible([formats.moment(axis, seconds[chosen]), ...events(chosen)].join(", "));
    for (const slider of document.querySelectorAll(".controls input")) {
      Object.assign(slider, { min: first, max: last, value: chosen, ariaValueText: words });
    }
  }

  function drawAll() {
    charts.forEach(draw);
    for (const chart of charts) placeLabels(chart.plot);
    choose(chosen);
    document.body.dataset.drawn = "yes";
  }

  // A range that would pass an end is moved, and not cut. It always holds a moment.
  function zoom(centre, wanted) {
    const length = Math.min(Math.max(wanted, SHORTEST_RANGE_SECONDS), whole[1] - whole[0]);
    const from = Math.max(Math.min(centre - length / 2, whole[1] - length), whole[0]);
    const moment = seconds[nearest(centre)];
    range = [Math.min(from, moment), Math.max(from + length, moment)];
    drawAll();
  }

  const zoomBy = (factor) => zoom(seconds[chosen], factor * (range[1] - range[0]));

  // A mouse looks by hovering, chooses by clicking and zooms by dragging. A finger only chooses.
  function listen(plot) {
    const timeOf = (x) => {
      const { left, width } = plot.getBoundingClientRect();
      return range[0] + Math.min(Math.max((x - left) / width, 0), 1) * (range[1] - range[0]);
    };
    const selection = span("selection");
    let pressed = null;
    const isDrag = (event) => pressed !== null && Math.abs(event.clientX - pressed) > DRAG_PIXELS;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pressed = event.clientX;
      plot.setPointerCapture(event.pointerId);
    });
    plot.addEventListener("pointermove", (event) => {
      const t = timeOf(event.clientX);
      if (event.pointerType !== "mouse") {
        if (isDrag(event)) choose(nearest(t));
      } else if (isDrag(event)) {
        const [left, right] = [across(timeOf(pressed)), across(t)].sort((a, b) => a - b);
        Object.assign(selection.style, { left: `${left}%`, width: `${right - left}%` });
        plot.append(selection);
      } else if (isInRange(seconds[nearest(t)])) {
        show(nearest(t));
      }
    });
    plot.addEventListener("pointerup", (event) => {
      if (pressed === null) return;
      const [from, to] = [timeOf(pressed), timeOf(event.clientX)];
      if (event.pointerType === "mouse" && isDrag(event)) zoom((from + to) / 2, Math.abs(to - from));
      else choose(nearest(to));
    });
    plot.addEventListener("lostpointercapture", () => {
      pressed = null;
      selection.remove();
    });
    plot.addEventListener("pointerleave", () => show(chosen));
    plot.addEventListener("dblclick", () => zoomBy(Infinity));
  }

  document.querySelectorAll("figure.over-time").forEach((figure, index) => {
    const [plot, svg, moment] = [".plot", "svg", ".moment"].map((each) => figure.querySelector(each));
    const chart = Object.assign(charts[index], { plot, svg, moment });
    figure.querySelectorAll(".legend b").forEach((each, line) => (chart.lines[line].figure = each));
    stack(chart);
    listen(plot);
  });
  for (const slider of document.querySelectorAll(".controls input")) {
    slider.addEventListener("input", () => choose(Number(slider.value)));
  }
  for (const button of document.querySelectorAll(".controls button")) {
    button.addEventListener("click", () => zoomBy(Number(button.value)));
  }
  // The width decides how many labels there is room for. This also draws the charts the first time.
  new ResizeObserver(drawAll).observe(charts[0].plot);
  matchMedia("print").addEventListener("change", drawAll);
}

// The verdict is painted first.
requestAnimationFrame(() => setTimeout(drawCharts));
