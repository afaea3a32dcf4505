// Draws the charts of render/charts/, which share one range of time and one chosen moment.
// Everything is placed in per cent of its plot, so a chart fits any screen or paper without a redraw.
"use strict";

function drawCharts() {
  const { axis, charts } = JSON.parse(document.getElementById("chart-data").textContent);
  const { seconds, kinds } = axis;
  const SOURCES = { poll: "", reported: ", by the kernel's report", estimated: ", which has no full report and rests on the poll before" };
  const TICK_PIXELS = 110, LABEL_PIXELS_A_CHARACTER = 7.5, DRAG_PIXELS = 6, SHORTEST_RANGE_SECONDS = 0.25;

  const ends = [seconds.at(-1), ...axis.marks.map((mark) => mark.seconds)];
  const lastTime = Math.max(...ends);
  const whole = [seconds[0], lastTime + ((lastTime - seconds[0]) / 50 || 1)];
  let range = whole;
  let chosen = axis.opens_at;

  const across = (t) => (100 * (t - range[0])) / (range[1] - range[0]);
  const isInRange = (t) => range[0] <= t && t <= range[1];
  const nearest = (t) => seconds.reduce((best, each, index) => (Math.abs(each - t) < Math.abs(seconds[best] - t) ? index : best), 0);

  function element(className, text = "", place = {}) {
    const made = Object.assign(document.createElement("span"), { className, textContent: formats.visible(text) });
    for (const [side, percent] of Object.entries(place)) made.style[side] = `${percent}%`;
    return made;
  }

  function labelled(className, label, place) {
    const made = element(className, "", place);
    made.append(element("", label));
    return made;
  }

  // Returns a line's corners as [time, value]. At a kill it has two: its figure then, and the drop.
  function corners({ values, shape, seconds: own }) {
    const times = own ?? seconds;
    const isStepped = shape !== "area" && shape !== "line";
    let before = null;
    const found = times.flatMap((t, index) => {
      const isKill = !own && kinds[index] !== "poll";
      const value = isKill ? values[index] ?? before : values[index];
      if (isStepped) return [[t, before], [t, (before = value)]];
      const after = isKill && value !== null ? values.find((each, later) => later > index && each !== null) : null;
      before = after == null ? value : Math.min(value, after);
      return isKill ? [[t, value], [t, before]] : [[t, value]];
    });
    return isStepped ? [...found, [whole[1], before]] : found;
  }

  // Gives each line its corners as [time, top, bottom], with areas on top of one another.
  function lay(chart) {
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
    chart.top = 1.14 * Math.max(...tops, ...chart.dots.map((dot) => dot.value), 1);
  }

  function path(chart, line) {
    const all = line.corners;
    const shown = all.filter((_, index) => (all[index + 1] ?? all[index])[0] >= range[0] && (all[index - 1] ?? all[index])[0] <= range[1]);
    const point = (t, value) => `${across(t).toFixed(3)},${(100 - (100 * value) / chart.top).toFixed(2)}`;
    // Where a figure is missing the line breaks.
    const pieces = [[]];
    for (const corner of shown) corner[1] === null ? pieces.push([]) : pieces.at(-1).push(corner);
    const outline = (piece) => {
      const top = piece.map(([t, value]) => point(t, value)).join("L");
      return line.shape === "area" ? `M${top}L${piece.map(([t, , bottom]) => point(t, bottom)).reverse().join("L")}Z` : `M${top}h0`;
    };
    const made = document.createElementNS("http://www.w3.org/2000/svg", "path");
    made.setAttribute("class", `${line.shape} tone-${line.tone}`);
    made.setAttribute("d", pieces.filter((piece) => piece.length).map(outline).join(""));
    return made;
  }

  function band(className, { start_seconds: start, end_seconds: end }, text) {
    const [left, right] = [Math.max(across(start), 0), Math.min(across(end), 100)];
    return right > left ? [element(className, text, { left, width: right - left })] : [];
  }

  // Every mark gets its sign, and those with room on their left get their words too, kills first.
  function marks(width, hasWords) {
    const shown = axis.marks.filter((mark) => isInRange(mark.seconds));
    const pixel = (mark) => (across(mark.seconds) * width) / 100;
    const distinct = [...new Map(shown.map((mark) => [`${mark.kind} ${Math.round(pixel(mark) / 3)}`, mark])).values()];
    return distinct.map((mark) => {
      const made = element(`mark mark-${mark.kind}`, "", { left: across(mark.seconds) });
      const room = pixel(mark) - LABEL_PIXELS_A_CHARACTER * (mark.label.length + 3);
      const isFree = room > 0 && !distinct.some((other) => other !== mark && room < pixel(other) && pixel(other) < pixel(mark));
      if (hasWords) made.append(element("", isFree ? mark.label : ""));
      made.title = formats.visible(mark.label);
      return made;
    });
  }

  function draw(chart, index) {
    const { plot } = chart;
    const [width, format] = [plot.clientWidth, formats.value[chart.unit]];
    const up = (value) => (100 * value) / chart.top;
    const limits = chart.lines.filter((line) => line.shape === "limit" && !/^c\d/.test(line.tone));
    const overlays = [
      ...formats.valueTicks(chart.unit, chart.top, index ? 4 : 6).map(([value, label]) => labelled("level", label, { bottom: up(value) })),
      ...formats.timeTicks(axis, range, Math.max(width / TICK_PIXELS, 3)).filter(([t]) => across(t) < 100 - 1500 / width).map(([t, label]) => element("tick", label, { left: across(t) })),
      ...axis.gaps.flatMap((gap) => band("gap", gap)),
      ...marks(width, index === 0),
      ...limits.slice(0, 1).flatMap((line) => {
        const value = line.values.findLast((each) => each !== null);
        return element(`limit-label tone-${line.tone}`, `${line.name} ${format(value)}`, { bottom: up(value) });
      }),
      ...chart.dots.filter((dot) => isInRange(dot.seconds)).map((dot) => {
        const left = across(dot.seconds);
        return labelled(`dot ${dot.side}${left < 45 ? " rightward" : ""}`, dot.label, { left, bottom: up(dot.value) });
      }),
      ...(index ? [] : axis.tests.flatMap((test) => band(`test test-${test.outcome}`, test, test.name.split("::").at(-1)))),
    ];
    chart.cursor = element("cursor");
    chart.svg.replaceChildren(...chart.lines.map((line) => path(chart, line)));
    plot.replaceChildren(chart.svg, ...overlays, chart.cursor);
  }

  // A line with times of its own gives its latest figure, up to halfway to the next moment.
  function valueAt(line, index) {
    const t = seconds[index];
    if (!line.seconds) return line.shape === "limit" && kinds[index] !== "poll" ? line.values.findLast((each, at) => at <= index && each !== null) : line.values[index];
    if (line.shape === "limit" || line.shape === "spans") return line.values[line.seconds.findLastIndex((each) => each <= t)];
    const [from, to] = [(t + (seconds[index - 1] ?? -Infinity)) / 2, (t + (seconds[index + 1] ?? Infinity)) / 2];
    return line.shape === "line" && line.seconds.at(-1) < from ? null : line.values[line.seconds.findLastIndex((each) => each <= to)];
  }

  function events(index) {
    const t = seconds[index];
    const isHere = (mark) => (mark.kind === "kill" && kinds[index] !== "poll" ? mark.seconds === t : mark.kind !== "kill" && nearest(mark.seconds) === index);
    const near = axis.marks.filter((mark) => (seconds[index - 1] ?? -Infinity) <= mark.seconds && mark.seconds <= (seconds[index + 1] ?? Infinity));
    const running = axis.tests.filter((test) => test.start_seconds <= t && t <= test.end_seconds);
    return [...near.filter(isHere).map((mark) => (mark.seconds === t ? mark.label : `${mark.label}, ${formats.elapsed(mark.seconds)} in`)), ...running.map((test) => `${test.name} running`)];
  }

  // Writes a moment's figures under every chart, so that whichever is in view shows them.
  function show(index) {
    const when = `${axis.timed ? "At" : "In"} ${formats.moment(axis, seconds[index])}`;
    const happening = events(index);
    for (const chart of charts) {
      chart.cursor.style.left = `${across(seconds[index])}%`;
      const source = kinds[index] === "poll" || !chart.lines.some((line) => line.shape !== "limit" && !line.seconds && line.values[index] !== null) ? "" : SOURCES[kinds[index]];
      // A chart that has no figure for a kill gives those of the poll before it.
      const at = kinds[index] === "poll" || source ? index : Math.max(kinds.lastIndexOf("poll", index), 0);
      const words = at === index ? `${when}${source}` : `At the poll before, ${formats.moment(axis, seconds[at])}`;
      chart.figure.querySelector(".moment").textContent = formats.visible([words, ...(at === index ? happening : [])].join(" · "));
      for (const line of chart.lines) {
        const value = valueAt(line, at);
        line.figure.textContent = value == null ? "no figure" : formats.value[chart.unit](value);
        line.figure.className = value == null ? "unknown" : "";
      }
    }
    return [when, ...happening].join(", ");
  }

  function choose(index) {
    const [first, last] = [seconds.findIndex(isInRange), seconds.findLastIndex(isInRange)];
    chosen = Math.min(Math.max(index, first), last);
    const words = show(chosen);
    for (const slider of document.querySelectorAll(".controls input")) {
      Object.assign(slider, { min: first, max: last, value: chosen });
      slider.setAttribute("aria-valuetext", formats.visible(words));
    }
  }

  // A range that would pass an end is moved, and not cut. It always holds a moment.
  function zoom(centre, length) {
    length = Math.min(Math.max(length, SHORTEST_RANGE_SECONDS), whole[1] - whole[0]);
    const from = Math.max(Math.min(centre - length / 2, whole[1] - length), whole[0]);
    const moment = seconds[nearest(centre)];
    range = [Math.min(from, moment), Math.max(from + length, moment)];
    charts.forEach(draw);
    choose(chosen);
  }

  const zoomBy = (factor) => zoom(seconds[chosen], factor * (range[1] - range[0]));

  // A mouse looks by hovering, chooses by clicking and zooms by dragging. A finger only chooses.
  function listen(plot) {
    const timeOf = (x) => {
      const { left, width } = plot.getBoundingClientRect();
      return range[0] + Math.min(Math.max((x - left) / width, 0), 1) * (range[1] - range[0]);
    };
    const selection = element("selection");
    let pressed = null;
    plot.addEventListener("pointerdown", (event) => {
      if (event.pointerType !== "mouse" || event.button) return;
      pressed = event.clientX;
      plot.setPointerCapture(event.pointerId);
    });
    plot.addEventListener("pointermove", (event) => {
      const t = timeOf(event.clientX);
      if (event.pointerType !== "mouse") return choose(nearest(t));
      if (pressed === null) return isInRange(seconds[nearest(t)]) && show(nearest(t));
      const [left, right] = [across(timeOf(pressed)), across(t)].sort((a, b) => a - b);
      Object.assign(selection.style, { left: `${left}%`, width: `${right - left}%` });
      plot.append(selection);
    });
    plot.addEventListener("pointerup", (event) => {
      const [from, to] = [timeOf(pressed ?? event.clientX), timeOf(event.clientX)];
      const isDrag = pressed !== null && Math.abs(event.clientX - pressed) > DRAG_PIXELS;
      pressed = null;
      selection.remove();
      isDrag ? zoom((from + to) / 2, Math.abs(to - from)) : choose(nearest(to));
    });
    plot.addEventListener("pointerleave", () => show(chosen));
    plot.addEventListener("dblclick", () => zoomBy(Infinity));
  }

  document.querySelectorAll("figure.over-time").forEach((figure, index) => {
    const chart = Object.assign(charts[index], { figure, plot: figure.querySelector(".plot"), svg: figure.querySelector("svg") });
    figure.querySelectorAll(".legend b").forEach((each, line) => (chart.lines[line].figure = each));
    lay(chart);
    listen(chart.plot);
  });
  for (const each of document.querySelectorAll(".controls input")) each.addEventListener("input", () => choose(Number(each.value)));
  for (const each of document.querySelectorAll(".controls button")) each.addEventListener("click", () => zoomBy(Number(each.value)));
  // It is called once at the start too. The width decides how many labels there is room for.
  new ResizeObserver(() => {
    charts.forEach(draw);
    choose(chosen);
    document.body.dataset.drawn = "yes";
  }).observe(charts[0].plot);
}

// The verdict is painted first.
requestAnimationFrame(() => setTimeout(drawCharts));
