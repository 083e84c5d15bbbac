// Filters. They hide lines that have no match, and count each remaining cell again.

// A cell is a button that stands for some results: a table's cell, or a line of a list.
const cells = new Map();
// The cells of each line.
const lines = new Map();
for (const button of document.querySelectorAll("[data-rows]")) {
  const all = button.dataset.rows.split(" ").map(Number);
  const cell = { button, all, shown: all, hidden: [] };
  const line = button.closest("tr, li");
  cells.set(button.id, cell);
  if (!lines.has(line)) lines.set(line, { cells: [], heading: headingOf(line) });
  lines.get(line).cells.push(cell);
}

// The words that stand over and before a line, which count as words of each result in it.
function headingOf(line) {
  const parts = [
    line.closest("section").querySelector("h2 span"),
    line.closest("article")?.querySelector("h3"),
    ...line.querySelectorAll("th, .lead strong, .what"),
  ];
  return parts.map((part) => part?.textContent).join(" ").toLowerCase();
}

const lowerCaseTexts = texts.map((text) => text.toLowerCase());
const TEXT_FIELDS = fields.filter((field) => field !== "mark" && field !== "inferred").map((field) => at[field]);

// For each row, whether the word is anywhere in it.
function rowsWith(word) {
  const inText = lowerCaseTexts.map((text) => text.includes(word));
  const inMark = marks.map((mark) => `${mark.label} ${mark.name}`.includes(word));
  const inField = (value) => (Array.isArray(value) ? value.some((number) => inText[number]) : inText[value]);
  return rows.map(
    (row) => marksOf(row).some((mark) => inMark[mark]) || TEXT_FIELDS.some((field) => inField(row[field])),
  );
}

const MARK_GROUPS = new Map([
  ["", () => true],
  ["unexpected", (mark) => mark.unexpected],
  ["failures", (mark) => mark.unexpected || mark.known],
  ["wrong", (mark) => mark.word === "wrong"],
]);

// For each row, whether the three menus let it through.
function rowsChosen({ framework, show, kind }) {
  const isShown = marks.map(MARK_GROUPS.get(show) ?? ((mark) => mark.name === show));
  return rows.map((row) => {
    if (framework && textOf(row, "package") !== framework) return false;
    if (kind && textOf(row, "kind") !== kind) return false;
    return marksOf(row).some((mark) => isShown[mark]);
  });
}

function splitCell(cell, heading, chosen, searches) {
  const place = `${heading} ${(cell.button.dataset.column ?? "").toLowerCase()}`;
  const left = searches.filter(({ word }) => !place.includes(word));
  cell.shown = [];
  cell.hidden = [];
  for (const number of cell.all) {
    const matches = chosen[number] && left.every(({ found }) => found[number]);
    (matches ? cell.shown : cell.hidden).push(number);
  }
}

function drawCell(cell) {
  const hidden = cell.hidden.join();
  if (hidden === (cell.drawnWithout ?? "")) return;
  cell.drawnWithout = hidden;
  const content = chips(cell.shown, { withCounts: cell.all.length > 1 });
  if (cell.hidden.length) content.push(hiddenNote(cell.hidden));
  cell.button.querySelector(".marks").replaceChildren(...content);
}

// A folded table may have many thousand cells, so it is drawn when it is opened.
function drawOpenLines() {
  for (const [line, own] of lines) {
    if (!line.hidden && !line.closest("details:not([open])")) own.cells.forEach(drawCell);
  }
}

function showOnly(matchingLines) {
  const needed = new Set();
  for (const line of matchingLines) {
    for (let node = line; node && !needed.has(node); node = node.parentElement) needed.add(node);
  }
  for (const group of document.querySelectorAll("[data-group]")) group.hidden = !needed.has(group);
  for (const link of document.querySelectorAll("#contents a")) {
    link.hidden = !needed.has(byId(link.hash.slice(1)).closest("article"));
  }
  byId("nothing").hidden = needed.size > 0;
}

function foldLongParts(isFiltered) {
  for (const fold of document.querySelectorAll("[data-open-up-to]")) {
    const length = fold.querySelectorAll("[data-group]:not([hidden])").length;
    fold.open = isFiltered && length <= Number(fold.dataset.openUpTo);
  }
}

// The tables of case by release hold each result once. Writer by reader may show some that those hide.
function showCount() {
  const within = (section) => [...document.querySelectorAll(`${section} .cell`)].map(({ id }) => cells.get(id));
  const all = within("#releases").flatMap((cell) => cell.all);
  const shown = new Set(within("main").flatMap((cell) => cell.shown));
  const hidden = all.filter((number) => !shown.has(number));
  const output = byId("matched");
  output.replaceChildren(`${withCommas(shown.size)} of ${counted(all.length, "result")} shown`);
  if (hidden.length) output.append("; ", hiddenNote(hidden));
}

function applyFilters(filters) {
  const words = filters.text.toLowerCase().split(/\s+/).filter(Boolean);
  const searches = words.map((word) => ({ word, found: rowsWith(word) }));
  const chosen = rowsChosen(filters);
  const matchingLines = [];
  for (const [line, own] of lines) {
    for (const cell of own.cells) splitCell(cell, own.heading, chosen, searches);
    if (own.cells.some((cell) => cell.shown.length)) matchingLines.push(line);
  }
  showOnly(matchingLines);
  const isFiltered = Object.values(filters).some(Boolean);
  foldLongParts(isFiltered);
  drawOpenLines();
  byId("clear").disabled = !isFiltered;
  byId("matched").replaceChildren();
  if (isFiltered) showCount();
  for (const total of byId("totals").children) total.setAttribute("aria-pressed", total.value === filters.show);
}
