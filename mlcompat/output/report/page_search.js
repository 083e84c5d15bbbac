// The search box: what its text asks for, and which results have that.

const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");
const plainTexts = texts.map(plain);
// Not the command: every one has "mlcompat", "run" and "test" in it, and the rest is in other fields.
const UNSEARCHED = ["mark", "inferred", "command", "claim_result"];
const SEARCHED = fields.filter((field) => !UNSEARCHED.includes(field)).map((field) => at[field]);
// Such as "not run" and "known error". As separate words, they would match much else.
const LONG_MARK_NAMES = marks.map((mark) => mark.name).filter((name) => name.includes(" "));
// A phone types curly quotes. A phrase that is still being typed has no closing one.
const TERM = new RegExp(`["“”]([^"“”]*)["“”]?|(${LONG_MARK_NAMES.join("|")})(?!\\S)|[^\\s"“”]+`, "g");

function rowsMarked(isWanted) {
  const wanted = marks.map(isWanted);
  return rows.map((row) => marksOf(row).some((mark) => wanted[mark]));
}

// For each row, whether the words are anywhere in it.
function rowsWith(words) {
  const inMark = rowsMarked((mark) => `${mark.label} ${mark.name}`.includes(words));
  const inText = plainTexts.map((text) => text.includes(words));
  const inField = (value) => (Array.isArray(value) ? value.some((number) => inText[number]) : inText[value]);
  return rows.map((row, number) => inMark[number] || SEARCHED.some((field) => inField(row[field])));
}

// One for each word, phrase or mark: the rows that have it, and whether a heading does.
function searchesFor(text) {
  return [...plain(text).matchAll(TERM)].map(([word, phrase, markName]) => {
    if (markName) return { found: rowsMarked((mark) => mark.name === markName), isIn: () => false };
    const words = phrase?.trim() ?? word;
    return { found: rowsWith(words), isIn: (heading) => heading.includes(words) };
  });
}
