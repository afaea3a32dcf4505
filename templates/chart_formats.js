// Figures and times as the charts write them. Sizes and spans read as those of util/units.py do.
"use strict";

const formats = (() => {
  const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
  const DAY = 86400;
  const TIME_STEPS = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  // Python rounds a tie to the even digit, and so must these, or a chart would differ from a table.
  const DECIMALS = [0, 1].map((digits) => new Intl.NumberFormat("en", {
    minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven", useGrouping: false,
  }));

  function size(bytes) {
    let [value, unit] = [bytes, 0];
    for (; Math.abs(value) >= 1023.5 && unit < UNITS.length - 1; unit++) value /= 1024;
    const isWhole = unit === 0 || Math.abs(value) >= (unit >= 3 ? 100 : 10);
    return `${DECIMALS[isWhole ? 0 : 1].format(value)} ${UNITS[unit]}`;
  }

  function elapsed(seconds) {
    if (seconds < 60) return `${seconds.toFixed(1)} s`;
    const minutes = Math.floor(seconds / 60);
    const hours = minutes >= 60 ? `${Math.floor(minutes / 60)} h ` : "";
    return `${hours}${minutes % 60} min ${Math.floor(seconds % 60)} s`;
  }

  const date = (unixSeconds) => new Date(Math.round(unixSeconds * 1000)).toISOString();

  function multiples(step, from, to) {
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  }

  const roundStep = (least) => [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);

  return {
    elapsed,
    value: { bytes: size, percent: (each) => `${each}%`, count: (each) => each.toLocaleString("en") },

    // A name shows a control character or a direction mark as its escape.
    visible: (name) => name.replace(/\p{C}/gu, (each) => `\\u${each.codePointAt(0).toString(16).padStart(4, "0")}`),

    moment(axis, seconds) {
      if (!axis.timed) return `snapshot ${Math.round(seconds - axis.seconds[0]) + 1}`;
      if (axis.start === null) return `${elapsed(seconds)} in`;
      const iso = date(axis.start + seconds);
      return `${axis.seconds.at(-1) > DAY ? `${iso.slice(0, 10)} ` : ""}${iso.slice(11, 23)} UTC, ${elapsed(seconds)} in`;
    },

    // Returns up to `most` pairs of a time and its label, at round times of the clock where there is one.
    timeTicks(axis, [from, to], most) {
      const least = (to - from) / most;
      if (!axis.timed) return multiples(roundStep(Math.max(least, 1)), from, to).map((t) => [t, `${t - axis.seconds[0] + 1}`]);
      const step = TIME_STEPS.find((each) => each >= least) ?? DAY * roundStep(Math.max(least / DAY, 1));
      if (axis.start === null) return multiples(step, from, to).map((t) => [t, elapsed(t).replace(/( 0 min)? 0 s$/, "")]);
      return multiples(step, axis.start + from, axis.start + to).map((unix) => {
        const iso = date(unix);
        const label = unix % DAY === 0 ? iso.slice(0, 10) : iso.slice(11, step >= 60 ? 16 : step >= 1 ? 19 : step >= 0.1 ? 21 : 22);
        return [unix - axis.start, label];
      });
    },

    // Returns up to `most` pairs of a value and its label. A label is exact, where a size is rounded.
    valueTicks(unit, top, most) {
      const least = Math.max(top / most, 1);
      const step = unit === "bytes" ? 2 ** Math.ceil(Math.log2(least)) : roundStep(least);
      const power = Math.min(Math.floor(Math.log2(step) / 10), UNITS.length - 1);
      const label = (value) => (unit === "bytes" ? `${value / 1024 ** power} ${UNITS[power]}` : this.value[unit](value));
      return multiples(step, 0, top).map((value) => [value, value ? label(value) : "0"]);
    },
  };
})();
