// The timeline's panels, which share one time axis, and the treemap.
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("chart-data").textContent);
  const timeline = data.timeline;
  const seconds = timeline.seconds;
  const byId = (id) => document.getElementById(id);
  const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

  // Okabe and Ito's colours, which colour-blind readers can tell apart. Lines differ in dash too.
  const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#888888"];
  const DASHES = ["solid", "dash", "dot"];
  const CSS_DASHES = { solid: "solid", dash: "dashed", dot: "dotted" };
  // Too many buckets for one chart, so they are drawn in groups. Any other is the kernel's.
  const GROUPS = [
    { name: "processes", colour: "#0072b2", buckets: ["anon"] },
    { name: "shared memory", colour: "#e69f00", buckets: ["shmem"] },
    { name: "huge pages", colour: "#cc79a7", buckets: ["hugetlb"] },
    { name: "kernel and drivers", colour: "#009e73", buckets: [] },
    { name: "unaccounted", colour: "#d55e00", buckets: ["unaccounted"] },
    { name: "cache", colour: "#9fd2f0", buckets: ["page_cache", "slab_reclaimable", "swap_cache"] },
    { name: "free", colour: "#c8ccd1", buckets: ["free"] },
  ];
  const groupOf = (bucket) => GROUPS.find((group) => group.buckets.includes(bucket)) ?? GROUPS[3];
  const CONFIG = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };

  const visible = (name) =>
    name.replace(/\p{C}/gu, (each) => `\\u${each.codePointAt(0).toString(16).padStart(4, "0")}`);
  // Plotly reads tags and entities in its labels.
  const literal = (name) =>
    visible(name).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

  function size(bytes) {
    const step = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);
    const value = bytes / 1024 ** step;
    return `${value.toFixed(step && Math.abs(value) < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
  }

  function element(tag, text, ...children) {
    const made = document.createElement(tag);
    made.append(visible(text), ...children);
    return made;
  }

  const last = seconds[seconds.length - 1];
  const [timeUnit, timeStep] = !timeline.timed ? ["", 1] : last > 14400 ? [" h", 3600] : last > 600 ? [" min", 60] : [" s", 1];
  const x = seconds.map((each) => each / timeStep);
  const wholeRange = [x[0], x[x.length - 1] + (x[x.length - 1] - x[0]) / 100];
  const plots = [];
  let range = wholeRange;

  function ledgerSeries() {
    return GROUPS.flatMap((group) => {
      const members = Object.keys(timeline.buckets).filter((bucket) => groupOf(bucket) === group);
      const sum = (index) => members.reduce((total, bucket) => total + (timeline.buckets[bucket][index] ?? 0), 0);
      return members.length ? [{ ...group, values: x.map((_, index) => sum(index)) }] : [];
    });
  }

  function lines(list, name = (each) => each.name) {
    const peak = (each) => each.bytes.reduce((most, value) => Math.max(most, value ?? 0), 0);
    const top = Math.max(...list.map(peak));
    return list.filter((each) => peak(each) >= top / 100).map((each, index) => ({
      name: name(each),
      values: each.bytes,
      colour: COLOURS[index % COLOURS.length],
      dash: DASHES[index % DASHES.length],
    }));
  }

  function panels() {
    const gpuName = (uuid) => timeline.gpus.find((each) => each.device === uuid).name;
    const gpuLabel = (each) => (each.pid ? `${each.name} (${each.pid}) on ${gpuName(each.device)}` : each.name);
    const has = (values, least) => values.some((each) => each > least);
    const only = (name, values, least) => lines(has(values, least) ? [{ name, bytes: values }] : []);
    return [
      { title: "RAM", series: ledgerSeries(), stacked: true, height: 230 },
      { title: "Processes by name (summed RSS)", series: lines(timeline.process_names), listed: true },
      { title: "Containers and units", series: lines(timeline.cgroups, (each) => data.owners[each.name]), listed: true },
      { title: "Swap", series: only("in use", timeline.swap_used_bytes, 0), height: 110 },
      { title: "Memory pressure", series: only("share of the time that some task waited for memory", timeline.memory_stall_percent, 0.5), percent: true, height: 110 },
      { title: "GPU memory", series: lines([...timeline.gpus, ...timeline.gpu_processes], gpuLabel), listed: true },
      { title: "Tests (peak RSS)", series: [], spans: timeline.tests, height: 130 },
    ].filter((panel) => panel.series.length || panel.spans?.length);
  }

  function shapes() {
    const vertical = (at, colour, dash) => ({ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: colour, width: 1.5, dash } });
    const gaps = timeline.gaps.map((gap) => ({
      type: "rect", x0: gap.start_seconds / timeStep, x1: gap.end_seconds / timeStep, yref: "paper", y0: 0, y1: 1,
      fillcolor: themed("panel"), line: { color: themed("muted"), width: 1, dash: "dot" },
    }));
    return [vertical(x[byId("moment").value], themed("muted"), "dot"), ...gaps.slice(0, 200)];
  }

  function markTraces(isFirst) {
    const kinds = { kill: ["x", "critical"], gpu: ["diamond", "warning"], job: ["square", "muted"] };
    return Object.entries(kinds).flatMap(([kind, [symbol, tone]]) => {
      const marks = timeline.marks.filter((mark) => mark.kind === kind);
      const at = marks.map((mark) => mark.seconds / timeStep);
      const common = { yaxis: "y2", meta: kind, cliponaxis: false };
      const rule = { ...common, x: at.flatMap((each) => [each, each, null]), y: at.flatMap(() => [0, 1, null]), mode: "lines", hoverinfo: "skip", line: { color: themed(tone), width: 1.5 } };
      const head = { ...common, x: at, y: at.map(() => 1), mode: "markers", text: marks.map((mark) => literal(mark.label)), hovertemplate: "%{text}<extra></extra>", marker: { symbol, size: 10, color: themed(tone) } };
      return marks.length ? (isFirst ? [rule, head] : [rule]) : [];
    });
  }

  function spanTraces(spans, step, unit) {
    const bar = (span) => ({ start: span.start_seconds / timeStep, length: (span.end_seconds - span.start_seconds) / timeStep });
    return [{
      type: "bar", orientation: "v",
      x: spans.map((span) => bar(span).start + bar(span).length / 2),
      width: spans.map((span) => bar(span).length),
      y: spans.map((span) => (span.peak_bytes ?? 0) / step),
      customdata: spans.map((span) => literal(span.name)),
      marker: { color: spans.map((span, index) => (span.outcome === "killed" ? COLOURS[5] : COLOURS[index % 2 ? 4 : 0])) },
      hovertemplate: `%{customdata}: %{y:.1f}${unit}<extra></extra>`,
    }];
  }

  function legend(panel, isFirst) {
    const list = element("ul", "");
    list.className = "legend";
    for (const each of panel.series) {
      const swatch = element("span", "");
      swatch.className = panel.stacked ? "swatch" : "swatch line";
      swatch.style.borderTopColor = each.colour;
      swatch.style.borderTopStyle = CSS_DASHES[each.dash ?? "solid"];
      list.append(element("li", "", swatch, visible(each.name)));
    }
    const signs = { kill: "✖ kill", gpu: "◆ GPU event", job: "■ the job failed" };
    for (const kind of new Set(isFirst ? timeline.marks.map((mark) => mark.kind) : [])) list.append(element("li", signs[kind]));
    if (isFirst && timeline.gaps.length) list.append(element("li", "▢ no polls"));
    return list;
  }

  function drawPanel(panel, index) {
    const peaks = panel.spans?.map((span) => span.peak_bytes) ?? panel.series.flatMap((each) => each.values);
    const top = peaks.reduce((most, each) => Math.max(most, each ?? 0), 0);
    const [unit, step] = panel.percent ? ["%", 1] : top > 2 ** 31 ? [" GiB", 2 ** 30] : [" MiB", 2 ** 20];
    const traces = panel.spans ? spanTraces(panel.spans, step, unit) : panel.series.map((each) => ({
      x, y: each.values.map((value) => (value === null ? null : value / step)),
      name: literal(each.name), mode: "lines", hovertemplate: `%{y:.1f}${unit}`,
      line: { color: each.colour, width: panel.stacked ? 0 : 2, dash: each.dash, simplify: false },
      ...(panel.stacked && { stackgroup: "all", fillcolor: each.colour }),
    }));
    const plot = element("div", "");
    plot.className = "plot";
    plot.setAttribute("role", "img");
    plot.setAttribute("aria-label", `${panel.title} over time`);
    byId("panels").append(element("h3", panel.title), legend(panel, index === 0), plot);
    const axis = { gridcolor: themed("line"), zeroline: false };
    Plotly.newPlot(plot, [...traces, ...markTraces(index === 0)], {
      ...baseLayout(), height: panel.height ?? 170, margin: { l: 72, r: 12, t: 8, b: 24 },
      hovermode: "x unified", dragmode: "zoom", shapes: shapes(),
      xaxis: { ...axis, range: [...range], ticksuffix: timeUnit, hoverformat: ".1f" },
      yaxis: { ...axis, fixedrange: true, rangemode: "tozero", ticksuffix: unit, nticks: 5 },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    }, CONFIG);
    plot.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) zoom(wholeRange);
      else if (String(plot.layout.xaxis.range) !== String(range)) zoom(plot.layout.xaxis.range);
    });
    plot.on("plotly_click", (click) => choose(nearest(click.points[0].x)));
    plots.push(plot);
  }

  function baseLayout() {
    return {
      paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", showlegend: false,
      font: { color: themed("text"), family: "system-ui, sans-serif", size: 12 },
      hoverlabel: { bgcolor: themed("panel"), font: { color: themed("text") }, namelength: 40 },
    };
  }

  function zoom(wanted) {
    range = [Math.max(wanted[0], wholeRange[0]), Math.min(wanted[1], wholeRange[1])];
    for (const plot of plots) Plotly.relayout(plot, { "xaxis.range": [...range] });
  }

  function zoomBy(factor) {
    const centre = x[byId("moment").value];
    const half = ((range[1] - range[0]) * factor) / 2;
    zoom([centre - half, centre + half]);
  }

  const nearest = (at) => x.reduce((best, each, index) => (Math.abs(each - at) < Math.abs(x[best] - at) ? index : best), 0);

  function holders(title, rows) {
    const shown = rows.filter(([, bytes]) => bytes).sort((a, b) => b[1] - a[1]).slice(0, 8);
    const row = ([name, bytes]) => {
      const figure = element("td", size(bytes));
      figure.className = "number";
      return element("tr", "", element("td", name), figure);
    };
    const heading = element("th", title);
    heading.colSpan = 2;
    return shown.length ? [element("table", "", element("tr", "", heading), ...shown.map(row))] : [];
  }

  function describe(index) {
    const ledger = Object.entries(timeline.buckets).map(([name, values]) => [data.labels[name], values[index]]);
    const listed = panels().filter((panel) => panel.listed);
    const running = timeline.tests.filter((span) => span.start_seconds <= seconds[index] && seconds[index] <= span.end_seconds);
    const tables = element("div", "", ...holders("RAM", ledger),
      ...listed.flatMap((panel) => holders(panel.title, panel.series.map((each) => [each.name, each.values[index]]))),
      ...holders("Test running (its peak)", running.map((span) => [span.name, span.peak_bytes])));
    tables.className = "holders";
    const when = timeline.timed ? `At ${x[index].toFixed(1)}${timeUnit}` : `In snapshot ${index + 1}`;
    byId("moment").setAttribute("aria-valuetext", when);
    byId("at-moment").replaceChildren(element("h3", when), tables);
  }

  function choose(index) {
    byId("moment").value = index;
    describe(index);
    for (const plot of plots) Plotly.relayout(plot, { "shapes[0].x0": x[index], "shapes[0].x1": x[index] });
  }

  // Plotly shrinks a label until it fits its box, so a long one is folded between words.
  const folded = (label) => (visible(label).match(/.{1,18}(?: |$)|\S+ ?/g) ?? []).map(literal).join("<br>");

  function drawTreemap() {
    const boxes = data.treemap;
    const isLight = (box) => ["cache", "free", "shared memory"].includes(groupOf(box.bucket).name);
    Plotly.newPlot(byId("treemap"), [{
      type: "treemap", branchvalues: "total", textinfo: "label+text", hoverinfo: "label+text",
      ids: boxes.map((box) => box.id), parents: boxes.map((box) => box.parent),
      labels: boxes.map((box) => folded(box.label)), text: boxes.map((box) => box.size),
      values: boxes.map((box) => box.area), pathbar: { visible: false },
      insidetextfont: { color: boxes.map((box) => (isLight(box) ? "#111111" : "#ffffff")) },
      marker: { colors: boxes.map((box) => groupOf(box.bucket).colour), line: { color: themed("page") } },
    }], { ...baseLayout(), margin: { l: 0, r: 0, t: 0, b: 0 } }, CONFIG);
  }

  function draw() {
    if (byId("panels")) {
      for (const plot of plots.splice(0)) Plotly.purge(plot);
      byId("panels").replaceChildren();
      panels().forEach(drawPanel);
    }
    if (byId("treemap")) drawTreemap();
  }

  for (const each of document.querySelectorAll(".needs-script")) each.hidden = false;
  if (byId("panels")) {
    byId("moment").max = x.length - 1;
    byId("moment").value = nearest((data.tightest ?? 0) / timeStep);
    byId("moment").addEventListener("input", () => choose(Number(byId("moment").value)));
    byId("zoom-in").addEventListener("click", () => zoomBy(0.5));
    byId("zoom-out").addEventListener("click", () => zoomBy(2));
    byId("zoom-all").addEventListener("click", () => zoom(wholeRange));
    describe(Number(byId("moment").value));
  }
  draw();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  document.body.dataset.drawn = "yes";
})();
