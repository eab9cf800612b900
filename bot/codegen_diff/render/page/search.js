// What the search and the filters let through. The text to look through is put together when it is first needed.

const searchTerms = () => state.address.q.toLowerCase().split(/\s+/).filter(Boolean);
const searchable = (...parts) => parts.flat(Infinity).join("\n").toLowerCase();

function changeText(change) {
  const source = change.source.map((line) => [line.place, line.text]);
  return (change.text ??= searchable(change.base, change.head, change.lines, source));
}

function caseText(item) {
  return (item.text ??= searchable(
    item.id,
    item.place,
    item.marks,
    item.notes.map(flat),
    item.findings.map((finding) => [finding.kind, finding.mark, flat(finding.text), finding.place]),
    item.cost?.steps.rows.map(([names, where]) => [names, where]),
    item.checks.map((check) => check.text),
    item.tunings.map((tuning) => tuning.title),
    Object.values(item.sides).map((side) => [side.error, side.skipped, side.approximate]),
    item.changes.map(changeText),
  ));
}

function bearsOn(item, place) {
  const places = [item.place, item.cause, ...[...item.findings, ...item.checks].map((each) => each.place)];
  return places.includes(place) || item.changes.some((change) => comesFrom(change, place));
}

/** The overview's rows. An address counts them from 1. */
const summaryRows = [...document.querySelectorAll("tr[data-cases]")];
const casesOf = (row) => row?.dataset.cases.split(" ").map((index) => report.cases[index]) ?? [];
const placeOf = (row) => row.querySelector("td.place")?.textContent;

/** The cases that a filter by row stands for: one of the overview's rows, or `edit-N` for those that share an edit. */
function rowFilter(key) {
  const edit = key.startsWith("edit-") && report.edits[key.slice(5) - 1];
  if (edit) return { text: `the same edit in ${edit.extent}`, items: edit.changes.map(([at]) => report.cases[at]) };
  const row = summaryRows[key - 1];
  return { text: row?.dataset.text || `row ${key}`, items: casesOf(row) };
}

function matchingCases() {
  const { status, only, target, row, line } = state.address;
  const [terms, statuses, marks] = [searchTerms(), listed(status), listed(only)];
  const chosen = row && new Set(rowFilter(row).items);
  // The line at which a case broke is known only to its row.
  const placed = line && new Set(summaryRows.filter((each) => placeOf(each) === line).flatMap(casesOf));
  return report.cases.filter(
    (item) =>
      (!chosen || chosen.has(item)) &&
      (!statuses.length || statuses.includes(item.status)) &&
      (!marks.length || marks.some((mark) => item.marks.includes(mark))) &&
      (!target || item.target === target) &&
      (!line || placed.has(item) || bearsOn(item, line)) &&
      terms.every((term) => caseText(item).includes(term)),
  );
}

/** The diffs that the search and the line ask for. If there are none, the case matched otherwise, so all are kept. */
function sought(item) {
  const [terms, { line, diff }] = [searchTerms(), state.address];
  const all = item.changes.filter((change) => change.lines.length);
  const asked = (change) =>
    (!line || comesFrom(change, line)) && terms.every((term) => changeText(change).includes(term));
  return all.some(asked) ? all.filter((change) => asked(change) || diffKey(change) === diff) : all;
}
