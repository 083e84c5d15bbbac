// The panel that a cell opens: its tests, worst first.

const TESTS_AT_A_TIME = 100;
// By `Row.claim_result`.
const CLAIM_TITLES = {
  "not reproduced": "Reported, but it passed here",
  fails: "Reported, and it failed here",
  "not run": "Reported, not measured",
};
const dialog = document.querySelector("dialog");
let openedCell = null;
let waitingTests = [];

function copyButton(source) {
  const button = element("button", "copy", "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Pages served over plain HTTP have no clipboard.
      button.textContent = "Selected";
    }
  });
  return button;
}

// Only a web address becomes a link.
function sourceLink(source) {
  if (!/^https?:\/\/\S+$/i.test(source)) return source;
  return Object.assign(element("a", "", source), { href: source, rel: "noreferrer" });
}

const commitLine = (text, source) => element("p", "", text, " ", sourceLink(source));

// Each claim is "signature (releases, source)". An address within a signature is no source.
function claimsLine(claims) {
  const parts = claims.split(/(?<=, )(\S+)(?=\)(?:; |$))/);
  return element("p", "", ...parts.map((part, number) => (number % 2 ? sourceLink(part) : part)));
}

function factsOf(row) {
  const list = element("dl");
  const add = (name, ...content) => list.append(element("dt", "", name), element("dd", "", ...content));
  const addText = (name, text, tag = "p") => {
    if (text) add(name, element(tag, "", text));
  };
  const mark = marks[row[at.mark]];
  addText("Result", row[at.inferred] ? `${mark.meaning}; ${marks[INFERRED].meaning}` : mark.meaning);
  addText(mark.known ? "Cause" : "Case", textOf(row, "title"));
  const kind = textOf(row, "kind");
  addText("Kind", Object.hasOwn(kinds, kind) ? `${kind}: ${kinds[kind]}` : kind);
  addText("Format", textOf(row, "format"));
  addText("Signature", textOf(row, "signature"), "pre");
  addText("Message", textsOf(row, "message").join("\n"), "pre");
  addText("Expected errors", textOf(row, "raised"), "pre");
  if (row[at.reported]) add(CLAIM_TITLES[textOf(row, "claim_result")], claimsLine(textOf(row, "reported")));
  addText("Workaround", textOf(row, "workaround"));
  const sources = textsOf(row, "commitSources");
  if (sources.length) add("Commits", ...textsOf(row, "commits").map((text, n) => commitLine(text, sources[n])));
  const command = element("pre", "", textsOf(row, "command").join(" "));
  add("Reproduce", command, copyButton(command));
  addText("Environment", textOf(row, "environment"));
  return list;
}

function testDetails(number) {
  const row = rows[number];
  const [file, ...inner] = textOf(row, "test").split("::");
  const where = [textOf(row, "target"), textOf(row, "device").toUpperCase()];
  if (row[at.writer]) where.push(`written by ${textOf(row, "writer")}`);
  const summary = element(
    "summary",
    "",
    element("span", "marks", ...chips([number], { withCounts: false })),
    element("span", "what", element("span", "name", inner.join("::") || file), element("small", "", where.join(", "))),
  );
  return element("details", "", summary, factsOf(row));
}

function showMoreTests() {
  byId("tests").append(...waitingTests.splice(0, TESTS_AT_A_TIME).map(testDetails));
  byId("more").hidden = !waitingTests.length;
  byId("more").textContent = `Show more (${withCommas(waitingTests.length)} left)`;
}

function listTests(numbers, hidden) {
  const files = new Set(numbers.map((number) => textOf(rows[number], "test").split("::")[0]));
  const subject = files.size > 1 ? `${files.size} cases` : [...files][0];
  let size = counted(numbers.length, "test");
  if (openedCell.button.dataset.from) size += `, in ${openedCell.button.dataset.from}`;
  byId("panel-title").replaceChildren(subject, " ", element("small", "", size));
  byId("filtered").hidden = !hidden.length;
  byId("filtered").firstChild.replaceChildren("The filters leave ", hiddenNote(hidden), ".");
  waitingTests = [...numbers].sort((one, other) => rows[one][at.mark] - rows[other][at.mark]);
  byId("tests").replaceChildren();
  showMoreTests();
  byId("tests").firstChild.open = true;
}

function openPanel(cell) {
  openedCell = cell;
  if (cell.shown.length) listTests(cell.shown, cell.hidden);
  else listTests(cell.all, []);
  if (dialog.open) return;
  // For a link from elsewhere: this is where the reader is once the panel closes.
  cell.button.closest("details")?.setAttribute("open", "");
  cell.button.focus();
  dialog.showModal();
  dialog.scrollTop = 0;
}

byId("more").addEventListener("click", showMoreTests);
byId("filtered").lastChild.addEventListener("click", () => {
  listTests(openedCell.all, []);
  byId("tests").querySelector("summary").focus();
});
