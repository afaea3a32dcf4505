// Sorting and filtering for every table of data.
(() => {
  "use strict";
  const FILTER_FROM_ROWS = 8;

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

  function addFilter(table) {
    const input = document.createElement("input");
    input.type = "search";
    input.placeholder = "Filter";
    input.setAttribute("aria-label", `Filter: ${table.parentNode.getAttribute("aria-label")}`);
    input.addEventListener("input", () => {
      const wanted = input.value.toLowerCase();
      for (const row of table.tBodies[0].rows) {
        const texts = [...row.cells].map((cell) => `${cell.textContent} ${cell.title}`);
        row.hidden = !texts.join(" ").toLowerCase().includes(wanted);
      }
    });
    table.parentNode.before(input);
  }

  for (const table of document.querySelectorAll("table.data")) {
    for (const heading of table.tHead.rows[0].cells) {
      const button = document.createElement("button");
      button.type = "button";
      button.textContent = heading.textContent;
      button.addEventListener("click", () => sortBy(table, heading));
      heading.replaceChildren(button);
    }
    const isLong = table.tBodies[0].rows.length >= FILTER_FROM_ROWS;
    if (isLong && table.dataset.table !== "ledger") addFilter(table);
  }
})();
