// Choosing a release or a Python hides the other columns.

// The first column of each cell of a table, and how many it spans while all are shown.
const spans = new WeakMap();

function layOutLine(line, shownBefore) {
  let column = 0;
  for (const cell of line.querySelectorAll("td")) {
    if (!spans.has(cell)) spans.set(cell, [column, cell.colSpan]);
    const [first, count] = spans.get(cell);
    column = first + count;
    const shown = shownBefore[column] - shownBefore[first];
    cell.hidden = !shown;
    if (count > 1 && shown) cell.colSpan = shown;
  }
}

function showColumns({ release, python }) {
  for (const table of document.querySelectorAll("table")) {
    // For each column, how many of those before it are shown. One hatched cell may stand for many.
    const shownBefore = [0];
    let hasChanged = false;
    for (const head of table.querySelectorAll("[data-release]")) {
      const isShown = (!release || head.dataset.release === release) && (!python || head.dataset.python === python);
      hasChanged ||= head.hidden === isShown;
      head.hidden = !isShown;
      shownBefore.push(shownBefore.at(-1) + Number(isShown));
    }
    if (hasChanged) for (const line of table.tBodies[0].rows) layOutLine(line, shownBefore);
  }
}
