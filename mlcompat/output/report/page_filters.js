// Filters. They hide lines that have no match, and count each remaining cell again.

const plainTextOf = (parts) => plain(parts.map((part) => part?.textContent).join(" "));

// A cell is a button that stands for some results: a table's cell, or a line of a list.
const cells = new Map();
// The cells of each line.
const lines = new Map();
for (const button of document.querySelectorAll("[data-rows]")) {
  const all = button.dataset.rows.split(" ").map(Number);
  const cell = { button, all, shown: all, hidden: [] };
  const line = button.closest("tr, li");
  cells.set(button.id, cell);
  if (!lines.has(line)) lines.set(line, { cells: [], ...wordsOf(line) });
  lines.get(line).cells.push(cell);
}

// A heading's words are those of each result in its line. A list's summary may speak of only some of them.
function wordsOf(line) {
  const title = line.closest("article")?.querySelector("h3");
  return {
    heading: plainTextOf([title, ...line.querySelectorAll("th, .lead strong")]),
    summary: plainTextOf([line.querySelector(".what")]),
  };
}

const MARK_GROUPS = new Map([
  ["", () => true],
  ["unexpected", (mark) => mark.unexpected],
  ["failures", (mark) => mark.unexpected || mark.known],
  ["wrong", (mark) => mark.word === "wrong"],
]);

// For each row, whether the menus let it through.
function rowsChosen({ framework, release, python, show, kind }) {
  const isShown = rowsMarked(MARK_GROUPS.get(show) ?? ((mark) => mark.name === show));
  const wanted = Object.entries({ package: framework, release, python, kind }).filter(([, value]) => value);
  return rows.map((row, number) => isShown[number] && wanted.every(([field, value]) => textOf(row, field) === value));
}

// Gives whether other results than before are shown.
function splitCell(cell, { heading, summary }, chosen, searches) {
  const place = `${heading} ${plain(cell.button.dataset.column ?? "").replace(/^read by /, "")}`;
  const holdsForAll = ({ found, isIn }) => isIn(place) || (isIn(summary) && !cell.all.some((number) => found[number]));
  const left = searches.filter((search) => !holdsForAll(search));
  const before = cell.shown;
  cell.shown = [];
  cell.hidden = [];
  for (const number of cell.all) {
    const matches = chosen[number] && left.every(({ found }) => found[number]);
    (matches ? cell.shown : cell.hidden).push(number);
  }
  return before.length !== cell.shown.length || before.some((number, place) => number !== cell.shown[place]);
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

// The tables of case by release hold each result of this run once. Any table or list may show it.
function showCount() {
  const all = [...document.querySelectorAll("#releases .cell")].flatMap(({ id }) => cells.get(id).all);
  const shown = new Set([...cells.values()].flatMap((cell) => cell.shown));
  const hidden = all.filter((number) => !shown.has(number));
  const ofThisRun = all.length - hidden.length;
  const ofBaseline = shown.size - ofThisRun;
  const parts = [`${withCommas(ofThisRun)} of ${counted(all.length, "result")}`];
  if (ofBaseline) parts.unshift(`${counted(ofBaseline, "result")} that only the baseline has, and`);
  const output = byId("matched");
  output.replaceChildren(`${parts.join(" ")} shown`);
  if (hidden.length) output.append("; ", hiddenNote(hidden));
}

// Gives whether other results than before are shown.
function applyFilters(filters) {
  const searches = searchesFor(filters.text);
  const chosen = rowsChosen(filters);
  const matchingLines = [];
  let hasChanged = false;
  for (const [line, own] of lines) {
    for (const cell of own.cells) hasChanged = splitCell(cell, own, chosen, searches) || hasChanged;
    if (own.cells.some((cell) => cell.shown.length)) matchingLines.push(line);
  }
  showOnly(matchingLines);
  showColumns(filters);
  const isFiltered = Object.values(filters).some(Boolean);
  foldLongParts(isFiltered);
  drawOpenLines();
  byId("matched").replaceChildren();
  if (isFiltered) showCount();
  for (const total of byId("totals").children) total.setAttribute("aria-pressed", total.value === filters.show);
  return hasChanged;
}
