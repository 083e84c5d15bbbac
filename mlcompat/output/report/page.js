// The address holds the filters and the open cell, and the page follows it. So links, reload and Back work.

const FILTERS = ["framework", "show", "kind", "text"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));
const address = () => new URLSearchParams(location.hash.slice(1));
let appliedFilters = JSON.stringify(NO_FILTERS);

// A table that is too wide wraps its cells under each case's name, so that no column is out of sight.
function fitTables() {
  const tables = [...document.querySelectorAll("table")].filter((table) => !table.closest("details:not([open])"));
  for (const table of tables) table.classList.remove("wrapped");
  const tooWide = tables.filter((table) => table.offsetWidth > table.closest("section").clientWidth);
  for (const table of tooWide) table.classList.add("wrapped");
}

function followAddress() {
  const wanted = address();
  const filters = {};
  for (const name of FILTERS) {
    const control = byId(name);
    const value = wanted.get(name) ?? "";
    if (control.value !== value) control.value = value;
    // A link from another report may name a framework that this one lacks.
    if (control.selectedIndex === -1) control.value = "";
    filters[name] = control.value;
  }
  if (JSON.stringify(filters) !== appliedFilters) {
    appliedFilters = JSON.stringify(filters);
    applyFilters(filters);
    fitTables();
  }
  const cell = cells.get(wanted.get("cell"));
  byId("no-cell").hidden = Boolean(cell) || !wanted.has("cell");
  if (cell) openPanel(cell);
  else dialog.close();
}

function go(changes, { isTyping = false } = {}) {
  const wanted = address();
  for (const [name, value] of Object.entries({ cell: "", ...changes })) {
    if (value) wanted.set(name, value);
    else wanted.delete(name);
  }
  const url = new URL(location.href);
  url.hash = wanted.toString();
  // A typed word is one step for Back, not one for each letter.
  if (isTyping && history.state?.isTyping) history.replaceState({ isTyping }, "", url);
  else history.pushState({ isTyping }, "", url);
  followAddress();
}

// Not as a plain link, which would put the table's name in place of the filters.
function jump(event) {
  event.preventDefault();
  const place = byId(event.currentTarget.hash.slice(1));
  byId("contents").open = false;
  place.scrollIntoView();
  place.focus({ preventScroll: true });
}

for (const name of FILTERS) {
  byId(name).addEventListener("input", () => go({ [name]: byId(name).value }, { isTyping: name === "text" }));
}
byId("clear").addEventListener("click", () => {
  go(NO_FILTERS);
  byId("framework").focus();
});
for (const total of byId("totals").children) {
  total.disabled = false;
  total.setAttribute("aria-pressed", false);
  total.addEventListener("click", () => go({ show: byId("show").value === total.value ? "" : total.value }));
}
for (const link of document.querySelectorAll("#contents a, .skip")) link.addEventListener("click", jump);
for (const fold of document.querySelectorAll("[data-open-up-to]")) {
  fold.addEventListener("toggle", () => {
    drawOpenLines();
    fitTables();
  });
}
document.addEventListener("click", (event) => {
  if (!event.target.closest("#contents")) byId("contents").open = false;
  const button = event.target.closest("[data-rows]");
  if (button) go({ cell: button.id });
});

byId("close").addEventListener("click", () => go({ cell: "" }));
dialog.addEventListener("mousedown", (event) => {
  if (event.clientX < dialog.getBoundingClientRect().left) go({ cell: "" });
});
// Escape closes it without asking.
dialog.addEventListener("close", () => {
  if (!dialog.open && cells.has(address().get("cell"))) go({ cell: "" });
});

// Not on each resize: a phone's height changes while it scrolls.
let fittedWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== fittedWidth) fitTables();
  fittedWidth = innerWidth;
});
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--bar-height", `${byId("bar").offsetHeight}px`);
}).observe(byId("bar"));
addEventListener("popstate", followAddress);

byId("filters").hidden = false;
fitTables();
followAddress();
