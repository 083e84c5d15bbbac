// The address holds the filters and the open cell, and the page follows it. So links, reload and Back work.

// The menus by their names in the address, each with what a reader calls it.
const MENUS = { framework: "framework", release: "release", python: "Python", show: "mark", kind: "kind" };
const FILTERS = [...Object.keys(MENUS), "text"];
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

// What the address asks for and this report lacks. A link may come from another report, or be mistyped.
function unknownParts(wanted) {
  const isUnknown = ([name, value]) => {
    if (!Object.hasOwn(MENUS, name)) return name !== "text" && name !== "cell";
    return ![...byId(name).options].some((option) => option.value === value);
  };
  return [...wanted].filter(([, value]) => value).filter(isUnknown);
}

function tellOfUnknown(parts) {
  const names = parts.map(([name, value]) =>
    Object.hasOwn(MENUS, name) ? `${MENUS[name]} “${value}”` : `filter “${name}”`,
  );
  byId("no-filter").hidden = !parts.length;
  byId("no-filter").textContent = `This report has no ${names.join(" and no ")}, so that part of the link is not used.`;
}

function knownAddress() {
  const wanted = address();
  for (const [name] of unknownParts(wanted)) wanted.delete(name);
  return wanted;
}

function showInControls(filters) {
  for (const name of FILTERS) {
    if (byId(name).value !== filters[name]) byId(name).value = filters[name];
  }
  for (const group of byId("release").querySelectorAll("optgroup")) {
    group.hidden = Boolean(filters.framework) && group.label !== filters.framework;
  }
  const chosen = Object.keys(MENUS).filter((name) => filters[name]).length;
  byId("menus-toggle").textContent = chosen ? `Filters (${chosen})` : "Filters";
  byId("clear").disabled = !chosen && !filters.text && byId("no-filter").hidden;
}

// Gives whether other results than before are shown.
function followAddress() {
  const wanted = knownAddress();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, wanted.get(name) ?? ""]));
  tellOfUnknown(unknownParts(address()));
  showInControls(filters);
  let hasChanged = false;
  if (JSON.stringify(filters) !== appliedFilters) {
    appliedFilters = JSON.stringify(filters);
    hasChanged = applyFilters(filters);
    fitTables();
  }
  const cell = cells.get(wanted.get("cell"));
  byId("no-cell").hidden = Boolean(cell) || !wanted.has("cell");
  if (cell) openPanel(cell);
  else dialog.close();
  return hasChanged;
}

function showFirstMatch() {
  const { bottom } = document.querySelector("header").getBoundingClientRect();
  if (bottom < 0) scrollBy(0, bottom);
}

function go(changes, { isTyping = false } = {}) {
  const wanted = knownAddress();
  for (const [name, value] of Object.entries({ cell: "", ...changes })) {
    if (value) wanted.set(name, value);
    else wanted.delete(name);
  }
  const url = new URL(location.href);
  url.hash = wanted.toString();
  // A typed word is one step for Back, not one for each letter.
  if (isTyping && history.state?.isTyping) history.replaceState({ isTyping }, "", url);
  else history.pushState({ isTyping }, "", url);
  if (followAddress()) showFirstMatch();
}

// Another framework's release would leave nothing to show.
function releaseToKeep(framework) {
  const { value, options } = byId("release");
  const fits = (option) => option.value === value && (!framework || option.parentElement.label === framework);
  return [...options].some(fits) ? value : "";
}

// On a phone the menus fold behind one button, so that the bar can stay in view.
const areMenusOpen = () => byId("menus-toggle").getAttribute("aria-expanded") === "true";
const openMenus = (isOpen) => byId("menus-toggle").setAttribute("aria-expanded", isOpen);

// Not as a plain link, which would put the table's name in place of the filters.
function jump(event) {
  event.preventDefault();
  const place = byId(event.currentTarget.hash.slice(1));
  byId("contents").open = false;
  place.scrollIntoView();
  place.focus({ preventScroll: true });
}

for (const name of FILTERS) {
  byId(name).addEventListener("input", () => {
    const changes = { [name]: byId(name).value };
    if (name === "framework") changes.release = releaseToKeep(changes.framework);
    go(changes, { isTyping: name === "text" });
  });
}
byId("menus-toggle").addEventListener("click", () => openMenus(!areMenusOpen()));
byId("clear").addEventListener("click", () => {
  go(NO_FILTERS);
  byId("framework").focus();
});
for (const total of byId("totals").children) {
  total.disabled = false;
  total.setAttribute("aria-pressed", false);
  total.addEventListener("click", (event) => {
    // A double click would undo itself.
    if (event.detail < 2) go({ show: byId("show").value === total.value ? "" : total.value });
  });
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
  if (!event.target.closest("#filters")) openMenus(false);
  const button = event.target.closest("[data-rows]");
  if (button) go({ cell: button.id });
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || dialog.open) return;
  if (byId("contents").open) {
    byId("contents").open = false;
    byId("contents").querySelector("summary").focus({ preventScroll: true });
  } else if (areMenusOpen()) {
    openMenus(false);
    byId("menus-toggle").focus({ preventScroll: true });
  } else {
    return;
  }
  // It would also empty the search box.
  event.preventDefault();
});

// Where the first click of a double click opens or closes something, the second would land on what is there now.
const whatIsOpen = () => `${dialog.open} ${byId("contents").open} ${areMenusOpen()}`;
let openAtFirstClick = "";
let isStrayClick = false;
function dropStrayClick(event) {
  if (event.type === "mousedown") {
    if (event.detail < 2) openAtFirstClick = whatIsOpen();
    isStrayClick = openAtFirstClick !== whatIsOpen();
  }
  if (isStrayClick && event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  }
}
for (const type of ["mousedown", "click"]) addEventListener(type, dropStrayClick, { capture: true });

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
