// The overview: the whole report's rows or, under a filter, each matching case with its own figures.

const ROWS_AT_FIRST = 15;
const MOST_STATEMENTS = 6;

/** Says above every view which filters are on. Each is a link to the same view without it. */
function showFilters() {
  const { q, status, only, target, row, line } = state.address;
  const chip = (text, changes) =>
    el(
      "a.chip",
      { href: hrefOf(changes), title: `Remove the filter: ${text}` },
      el("span", text),
      el("b", { ariaHidden: true }, "×"),
    );
  const each = (name, value) =>
    listed(value).map((word) =>
      chip(word, {
        [name]: listed(value)
          .filter((other) => other !== word)
          .join(),
      }),
    );
  byId("filters").hidden = !isFiltered();
  byId("filters").replaceChildren(
    ...[
      el("span.muted", tally()),
      q.trim() && chip(`search: ${q}`, { q: "" }),
      each("only", only),
      each("status", status),
      target && chip(target, { target: "" }),
      row && chip(rowFilter(row).text, { row: "" }),
      line && chip(line, { line: "" }),
      Object.assign(link(blank(FILTERS), "Clear filters"), { id: "clear" }),
    ]
      .flat()
      .filter(Boolean),
  );
}

/** The summary's rows come as HTML, so that they can be read with no script. This pages them. */
function pageSummary() {
  for (const body of document.querySelectorAll("#summary .rows tbody")) {
    const rows = [...body.children].map((row) => body.removeChild(row));
    const [, more] = paged(body, rows, ROWS_AT_FIRST, (row) => row, "row");
    // A failing assertion stands under its cause, which may be a mild one far down.
    more.reveal(rows.findIndex((row) => row.querySelector(".badge.failure")));
    body.parentNode.after(more);
  }
}

/** Gives the summary its links, which keep the list's order. */
function linkSummary() {
  summaryRows.forEach((row, at) => {
    const items = casesOf(row);
    row.querySelector(".cases").href = hrefOf(items.length > 1 ? { row: at + 1 } : { item: items[0] });
    const [said, place] = [row.querySelector(".said"), row.querySelector("td.place")];
    if (!said) return;
    said.pieces ??= [...said.children].map((node) => [node.localName, node.textContent]);
    // A row of several cases quotes one, and only that case's kernels are meant.
    const quotes = (item) => item.findings.some((finding) => row.dataset.text.startsWith(flat(finding.text)));
    const quoted = said.previousElementSibling.matches(".totals") ? items[0] : items.find(quotes);
    const nodes = quoted ? findingText(quoted, said.pieces, place.textContent) : say(said.pieces);
    said.replaceChildren(...el("div", nodes).childNodes);
    place.replaceChildren(placeLink(place.textContent));
  });
  for (const move of document.querySelectorAll("a[data-case]"))
    move.href = hrefOf({ item: report.cases[move.dataset.case] });
}

/** What is to be said of one case, the gravest first. */
function statements(item) {
  const { base, head } = item.sides;
  const firstLine = (text) => text.trim().split("\n")[0];
  const why = head?.error ?? head?.skipped ?? base?.error ?? base?.skipped;
  const check = ({ head, text, detail }) => el("p", badge(head), " ", el("code", text), " ", firstLine(detail));
  const total = ({ mark, measure, text }) =>
    el("p", badge(mark), " ", el("span.muted", `Estimated ${measure}`), ` ${text}`);
  const finding = ({ mark, text, place }) =>
    el("p", badge(mark), " ", placeLink(place), " ", findingText(item, text, place));
  const rest = item.findings.filter((each) => !each.said).sort((a, b) => (b.mark === "worse") - (a.mark === "worse"));
  return [
    why && el("p", firstLine(why)),
    item.cost?.totals.map(total),
    item.cost?.why.length && finding({ text: item.cost.why, place: item.cost.place }),
    item.checks.filter(({ head }) => head === "fail" || head === "deleted").map(check),
    rest.map(finding),
    item.notes.map((note) => el("p.muted", say(note))),
  ]
    .flat()
    .filter(Boolean);
}

function matches(items) {
  const one = (item) => {
    const said = statements(item);
    const more = said.length - MOST_STATEMENTS;
    return el(
      "div.match",
      el("h3", badge(item.status), " ", link({ item }, item.name)),
      more > 1 ? [said.slice(0, MOST_STATEMENTS), el("p.muted", `and ${more} more`)] : said,
    );
  };
  return items.length ? paged(el("div"), items, ROWS_AT_FIRST, one, "case") : el("p.lead", "No case matches.");
}

/** The text of a project's line, where a kernel of some case comes from it. */
function sourceLine(items, place) {
  const line = items
    .flatMap((item) => item.changes.flatMap((change) => change.source))
    .find((each) => each.place === place);
  return [el("h2.name", place, line?.changed && [" ", badge("changed")]), line && el("pre.source", painted(line))];
}

/** Each distinct edit of these cases once, with an example from one of them. */
function distinctEdits(items) {
  const wanted = new Set(items.flatMap(sought));
  const isWanted = ([item, change]) => wanted.has(report.cases[item].changes[change]);
  const edits = report.edits.filter((edit) => edit.changes.some(isWanted));
  const card = (edit) => {
    const [index, position] = [edit.example, ...edit.changes].find(isWanted);
    const item = report.cases[index];
    const all = { ...blank(FILTERS), row: `edit-${report.edits.indexOf(edit) + 1}` };
    return changeCard(
      item.changes[position],
      item,
      link({ item }, item.name),
      edit.chosen_as && !isFiltered() && ` · ${edit.chosen_as}`,
      edit.extent && [" · ", link(all, `the same edit in ${edit.extent}`, isFiltered() && " of the whole report")],
    );
  };
  return edits.length && [el("h2", count(edits.length, "distinct edit")), paged(el("div"), edits, 10, card, "edit")];
}

function overview(items) {
  const { line } = state.address;
  const preamble = () => [el("h2", "Preamble"), el("div.card", diffTable(report.preamble, "unified"))];
  return el(
    "div",
    line && sourceLine(items, line),
    isFiltered() && matches(items),
    el("div", { id: "edits" }, distinctEdits(items), report.preamble && !isFiltered() && preamble()),
  );
}
