// Sorting, filtering and folding for every table, and the button that copies the verdict.
(() => {
  "use strict";
  // A longer table starts folded to this many rows, and gets a filter.
  const FOLDED_ROWS = 10;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function sortBy(table, heading) {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const each of table.tHead.rows[0].cells) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const cell = (row) => row.cells[heading.cellIndex];
    const value = (row) => Number(cell(row).dataset.value ?? -Number.MAX_SAFE_INTEGER);
    const collator = new Intl.Collator(undefined, { numeric: true });
    const compare = numeric
      ? (a, b) => value(a) - value(b)
      : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
    const rows = [...table.tBodies[0].rows].sort((a, b) => (descending ? -1 : 1) * compare(a, b));
    table.tBodies[0].append(...rows);
  }

  // Returns the function that hides the rows which are filtered out or folded away.
  function addFilter(table) {
    const input = make("input", { type: "search", placeholder: "Filter", className: "on-screen" });
    const status = make("span", { className: "note" });
    const unfold = make("button", { type: "button", textContent: "Show them" });
    const footer = make("p", { className: "on-screen" });
    input.setAttribute("aria-label", `Filter: ${table.getAttribute("aria-label")}`);
    status.setAttribute("role", "status");
    footer.append(status, " ", unfold);
    table.parentNode.before(input);
    table.parentNode.after(footer);
    let most = FOLDED_ROWS;

    function update() {
      const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
      const rows = [...table.tBodies[0].rows];
      let matches = 0;
      for (const row of rows) {
        const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
        row.hidden = !(words.every((word) => text.includes(word)) && ++matches <= most);
      }
      const found = matches ? `${matches} of ${rows.length} rows ${matches === 1 ? "matches" : "match"}.` : `No row has “${input.value.trim()}”.`;
      unfold.hidden = matches <= most;
      status.textContent = [words.length && found, !unfold.hidden && `And ${matches - most} more.`].filter(Boolean).join(" ");
    }

    input.addEventListener("input", update);
    unfold.addEventListener("click", () => {
      most = Infinity;
      update();
      table.parentNode.focus({ preventScroll: true });
    });
    update();
    return update;
  }

  for (const table of document.querySelectorAll("table")) {
    const isLong = table.tBodies[0].rows.length > FOLDED_ROWS && table.dataset.table !== "ledger";
    const update = isLong ? addFilter(table) : null;
    for (const heading of table.tHead.rows[0].cells) {
      const button = make("button", { type: "button", textContent: heading.textContent });
      button.addEventListener("click", () => {
        sortBy(table, heading);
        update?.();
      });
      heading.replaceChildren(button);
    }
  }

  // A page that is served over plain HTTP has no clipboard. The text is then shown, selected.
  const [copy, markdown] = ["copy", "markdown"].map((id) => document.getElementById(id));
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(markdown.value);
      copy.nextElementSibling.textContent = "Copied.";
    } catch {
      markdown.closest("details").open = true;
      markdown.focus();
      markdown.select();
      copy.nextElementSibling.textContent = "The browser refused, so copy the selected text.";
    }
  });
})();
