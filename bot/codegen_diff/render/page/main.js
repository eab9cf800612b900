// Filters, the list of cases, and which page is shown.

const ROWS_AT_FIRST = 15;
const narrow = () => innerWidth <= 900; // as in the style sheet
const state = { layout: narrow() ? "unified" : "split", statuses: new Set(), chosen: null, matching: [] };
const casesOf = (row) => row.dataset.cases.split(" ").map((index) => report.cases[index]);
const current = () => report.cases.find((item) => hashOf(item) === location.hash || `#${item.id}` === location.hash);

function filter() {
  const terms = searchTerms();
  const target = byId("target").value;
  state.matching = report.cases.filter(
    (item) =>
      (!state.chosen || state.chosen.has(item)) &&
      (!state.statuses.size || state.statuses.has(item.status)) &&
      (!target || item.target === target) &&
      terms.every((term) => caseText(item).includes(term)),
  );
  const filtered = Boolean(terms.length || target || state.statuses.size || state.chosen);
  byId("clear").hidden = !filtered;
  byId("matches").textContent = (filtered ? `${state.matching.length} of ` : "") + count(report.cases.length, "case");
  for (const button of byId("statuses").children) button.ariaPressed = state.statuses.has(button.value);
  const entry = (item) =>
    el(
      "a",
      { href: hashOf(item), title: `${item.id}: ${item.status}` },
      el(`i.dot.${item.status}`),
      el("span", item.name),
      item.flag && el("small", item.flag),
    );
  byId("list").replaceChildren(...paged(el("div"), state.matching, 300, entry, "case"));
  filterRows();
  draw();
}

function filterRows() {
  const matching = new Set(state.matching);
  for (const section of document.querySelectorAll("#overview section")) {
    const all = [...section.querySelectorAll("tr")];
    const rows = all.filter((row) => casesOf(row).some((item) => matching.has(item)));
    for (const row of all) row.hidden = true;
    section.hidden = !rows.length;
    section.querySelector(".more")?.remove();
    const show = (row) => ((row.hidden = false), "");
    section.querySelector("table").after(paged(el("div"), rows, ROWS_AT_FIRST, show, "row")[1]);
  }
}

/** Each distinct edit once, with an example. */
function distinctEdits() {
  const matching = new Set(state.matching.flatMap(sought));
  const edits = report.edits.filter((edit) =>
    edit.changes.some(([item, change]) => matching.has(report.cases[item].changes[change])),
  );
  const card = (edit) => {
    const [item, position] = [report.cases[edit.example[0]], edit.example[1]];
    const choose = () => showCases([...new Set(edit.changes.map(([index]) => report.cases[index]))]);
    return changeCard(
      item.changes[position],
      state.layout,
      el("a", { href: hashOf(item) }, item.name),
      edit.chosen_as && ` · ${edit.chosen_as}`,
      edit.extent && [" · ", el("button.link", { onclick: choose }, `the same edit in ${edit.extent}`)],
    );
  };
  return el(
    "div",
    edits.length && [el("h2", count(edits.length, "distinct edit")), paged(el("div"), edits, 10, card, "edit")],
    report.preamble && [el("h2", "Preamble"), el("div.card", diffTable(report.preamble, "unified"))],
  );
}

function draw() {
  const item = current();
  byId("overview").hidden = Boolean(item);
  byId("case").hidden = !item;
  byId("case").replaceChildren(item ? casePage(item, state.layout) : "");
  byId("edits").replaceChildren(item ? "" : distinctEdits());
  for (const layout of ["split", "unified"]) byId(layout).ariaPressed = state.layout === layout;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.getAttribute("href") === (item ? hashOf(item) : "#") ? "page" : null;
}

function showCases(items) {
  if (items.length > 1) {
    state.chosen = new Set(items);
    filter();
  }
  location.hash = hashOf(items[0]);
}

function clearFilters() {
  state.chosen = null;
  state.statuses.clear();
  byId("search").value = byId("target").value = "";
  filter();
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
  const step = { j: 1, k: -1 }[event.key];
  const next = step && state.matching[state.matching.indexOf(current()) + step];
  if (next) location.hash = hashOf(next);
}

function start() {
  const targets = [...new Set(report.cases.map((item) => item.target))].sort();
  byId("target").append(...targets.map((target) => el("option", { value: target }, target)));
  byId("target").hidden = targets.length < 2;
  byId("search").oninput = byId("target").onchange = filter;
  byId("clear").onclick = clearFilters;
  for (const button of byId("statuses").children)
    button.onclick = () => {
      state.statuses.delete(button.value) || state.statuses.add(button.value);
      filter();
    };
  for (const row of document.querySelectorAll("tr[data-cases]"))
    row.querySelector("button").onclick = () => showCases(casesOf(row));
  for (const layout of ["split", "unified"])
    byId(layout).onclick = () => {
      state.layout = layout;
      draw();
    };
  const root = document.documentElement.style;
  byId("theme").onclick = () => {
    const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.colorScheme = dark ? "light" : "dark";
  };
  addEventListener("keydown", onKey);
  addEventListener("hashchange", () => {
    draw();
    document.querySelector("main").scrollTo(0, 0);
    document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest" });
    if (narrow()) document.querySelector("main").scrollIntoView();
  });
  filter();
}

start();
