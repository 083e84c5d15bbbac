// The results that page_data.py packed, and their marks. Text from results is only ever put in as text.
"use strict";

const byId = (id) => document.getElementById(id);
const { marks, REPORTED, INFERRED, kinds, fields, rows, texts } = JSON.parse(byId("data").textContent);
// Where each field stands in a row.
const at = Object.fromEntries(fields.map((name, index) => [name, index]));
const textOf = (row, field) => texts[row[at[field]]];
const textsOf = (row, field) => row[at[field]].map((number) => texts[number]);
const withCommas = (count) => count.toLocaleString("en");

function counted(count, noun) {
  return count === 1 ? `1 ${noun}` : `${withCommas(count)} ${noun}s`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// The numbers of a row's own mark, and of those that come on top of it.
function marksOf(row) {
  const found = [row[at.mark]];
  if (row[at.reported]) found.push(REPORTED);
  if (row[at.inferred]) found.push(INFERRED);
  return found;
}

// `_chip` in page.py makes the same.
function chip(mark, count) {
  const made = element("span", `chip ${mark.style}`, element("b", "", mark.sign), ` ${mark.word}`);
  made.classList.toggle("new", mark.unexpected);
  made.classList.toggle("known", mark.known);
  made.setAttribute("role", "img");
  made.setAttribute("aria-label", count ? `${withCommas(count)} ${mark.name}` : mark.name);
  if (count) made.append(" ", element("i", "", withCommas(count)));
  return made;
}

function chips(numbers, { withCounts }) {
  const counts = marks.map(() => 0);
  for (const number of numbers) {
    for (const mark of marksOf(rows[number])) counts[mark] += 1;
  }
  const made = [];
  counts.forEach((count, mark) => {
    if (count) made.push(chip(marks[mark], withCounts ? count : 0), " ");
  });
  return made;
}

// Such as "1 known failure and 2 more hidden", so that a filter never makes a failing cell look green.
function hiddenNote(numbers) {
  const hidden = numbers.map((number) => marks[rows[number][at.mark]]);
  const unexpected = hidden.filter((mark) => mark.unexpected).length;
  const known = hidden.filter((mark) => mark.known).length;
  const others = hidden.length - unexpected - known;
  if (others === hidden.length) return element("span", "hidden-note", `${withCommas(others)} hidden`);
  const parts = [];
  if (unexpected) parts.push(`${withCommas(unexpected)} unexpected`);
  if (known) parts.push(counted(known, "known failure"));
  if (others) parts.push(`${withCommas(others)} more`);
  const style = unexpected ? "hides-unexpected" : "hides-known";
  return element("span", `hidden-note ${style}`, `${new Intl.ListFormat("en-GB").format(parts)} hidden`);
}
