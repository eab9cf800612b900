// One case in full.

const NODE_HEIGHT = 30; // in the units of the curves, which stretch to the height that the style sheet gives a node
const LONGEST_NODE = 50;
const MOST_NODES = 40;
const VERIFIED = {
  matched: "built, and agrees with eager",
  ran: "built and ran, with no eager results to compare",
  built: "built, but its results could not be checked here",
  mismatch: "built, but disagrees with eager or goes out of bounds",
  failed: "did not build or run",
};

/** Which of base's kernels became which of head's. A dashed line: some operators moved, in a split or a merge. */
function kernelMap(item) {
  const all = item.changes.filter((change) => change.kind === "kernel");
  const fate = (change) =>
    change.base === null ? "added" : change.head === null ? "removed" : change.lines.length ? "changed" : "unchanged";
  const donors = new Set(all.flatMap((change) => change.related));
  const involved = all.filter((change) => fate(change) !== "unchanged" || donors.has(change.base));
  if (!involved.length) return null;
  const shown = (all.length > MOST_NODES / 3 ? involved : all).slice(0, MOST_NODES);
  const [left, right] = ["base", "head"].map((side) => shown.filter((change) => change[side] !== null));
  const curve = (from, to, name) => {
    const [y1, y2] = [from, to].map((index) => (index + 0.5) * NODE_HEIGHT);
    return from < 0 ? [] : svg("path", { d: `M0 ${y1}C50 ${y1} 50 ${y2} 100 ${y2}`, class: name });
  };
  const curves = right
    .flatMap((change, to) => [
      curve(left.indexOf(change), to, fate(change)),
      ...change.related.map((title) =>
        curve(
          left.findIndex(({ base }) => base === title),
          to,
          "related",
        ),
      ),
    ])
    .flat();
  const graphOf = (title) => title.match(/^(graph \S+) kernel /)?.[1];
  const graphs = new Set(all.flatMap((change) => [change.base, change.head].filter(Boolean).map(graphOf)));
  const node = (side) => (change) => {
    const name = shortTitle(change[side]);
    const clipped = name.length > LONGEST_NODE ? `${name.slice(0, LONGEST_NODE - 17)}…${name.slice(-16)}` : name;
    const label = el(
      "span",
      graphs.size > 1 && graphOf(change[side]) && el("small", graphOf(change[side]), " "),
      clipped,
    );
    const title = `${change[side]}: ${fate(change)}`;
    if (!change.lines.length) return el("div.node.unchanged", { title }, label);
    // The Tab key stops once for a pair.
    const tabIndex = side === "base" && change.head !== null ? -1 : 0;
    return el(`a.node.${fate(change)}`, { title, tabIndex, href: hrefOf({ item, diff: diffKey(change) }) }, label);
  };
  const column = (side, members) => el("div", members.map(node(side)));
  const rows = Math.max(left.length, right.length);
  const frame = { viewBox: `0 0 100 ${rows * NODE_HEIGHT}`, preserveAspectRatio: "none", style: `--rows: ${rows}` };
  const notes = [
    donors.size && "A dashed line shows operators that moved to another kernel.",
    all.length > shown.length && `Not drawn: ${count(all.length - shown.length, "other kernel")}.`,
  ];
  return [
    el("h2", "Kernels"),
    el(
      "div.map",
      el("h4", "Base"),
      el("span"),
      el("h4", "Head"),
      column("base", left),
      svg("svg", frame, ...curves),
      column("head", right),
    ),
    el("p.muted", notes.filter(Boolean).join(" ")),
  ];
}

function findings(item) {
  const row = (finding) =>
    el(
      "tr",
      el("td", badge(finding.mark)),
      el("td", findingText(item, finding.text, finding.place)),
      el("td.muted", finding.kind),
      el("td", placeLink(finding.place)),
    );
  const rest = item.findings.filter((finding) => !finding.said);
  return rest.length && [el("h2", "What happened"), el("table.rows", rest.map(row))];
}

function remarks(item) {
  const sides = Object.entries(item.sides);
  const reasons = (name, label) =>
    [...new Set(sides.map(([, side]) => side[name]))]
      .filter(Boolean)
      .map((text) => el("p.callout", `${label}: ${text}`));
  return [
    reasons("skipped", "Skipped"),
    reasons("approximate", "Approximate"),
    item.notes.map((note) => el("p.callout", say(note))),
    sides.toReversed().map(([name, side]) => side.error && [el("h2", `Error on ${name}`), el("pre.error", side.error)]),
  ];
}

function figures(item) {
  const { base, head } = item.sides;
  const links = (side) => side?.sources.map(([name, href]) => [el("a", { href }, name), " "]);
  const value = (exact, rounded) => (rounded ? el("td", rounded, " ", el("small.muted", exact)) : el("td", exact));
  const rows = item.metrics.map(([name, before, after, ...rounded]) =>
    el(before === after ? "tr" : "tr.differs", el("td", name), value(before, rounded[0]), value(after, rounded[1])),
  );
  const add = (name, cell) =>
    (cell(base)?.length || cell(head)?.length) &&
    rows.push(
      el(
        "tr",
        [name, cell(base), cell(head)].map((part) => el("td", part)),
      ),
    );
  add("verification", (side) => VERIFIED[side?.verified]);
  add("results checked on", (side) => side?.verified_on && `the ${side.verified_on}`);
  add("generated files, in the folders beside this page", links);
  return rows.length && [el("h2", "Metrics"), table("figures", ["", "Base", "Head"], rows)];
}

function tunings(item) {
  const one = (tuning) => [
    el("p", el("code", tuning.title), " · ", say(tuning.timing)),
    paged(
      table("figures", ["Candidate", "", "Base", "Head"], []),
      tuning.candidates,
      12,
      ([name, fate, ...times]) =>
        el(
          "tr",
          el("td", el("code", name)),
          el("td", badge(fate)),
          times.map((time) => el("td", time)),
        ),
      "candidate",
    ),
  ];
  return item.tunings.length && [el("h2", "Autotune"), item.tunings.map(one)];
}

/** Each hand-written kernel's instructions by class, and what each line of its source lost and gained. */
function machineCode(item) {
  const mix = ([name, base, head]) =>
    el(
      base === head ? "tr" : "tr.differs",
      [name, base, head].map((text) => el("td", text)),
    );
  const opcodes = (kind, texts) =>
    el(
      "td",
      texts.map((text) => el(`div.${kind}`, el("code", text))),
    );
  const line = ({ place, text, removed, added }) =>
    el("tr", el("td", el("code", text), " ", el("span.place", place)), opcodes("del", removed), opcodes("ins", added));
  const one = (kernel, at) =>
    el(
      "details.fold",
      { open: at < 2 },
      el("summary", el("h2", "Machine code of ", el("code", kernel.name))),
      table("figures", ["Instructions", "Base", "Head"], kernel.mix.map(mix)),
      paged(table("opcodes", ["Source line", "Removed", "Added"], []), kernel.lines, 12, line, "line"),
    );
  return item.machine_code.map(one);
}

/** The first stage of the compiler that differs. The diffs below it show `codegen` and `build`. */
function stage(item) {
  if (!item.stage) return null;
  const { name, diff } = item.stage;
  return [
    el("h2", "First stage that differs: ", el("code", name)),
    item.cause && el("p", "The reached lines single out ", placeLink(item.cause), "."),
    diff && Object.assign(changeCard(diff), { className: "card stage", open: name !== "dynamo" }),
  ];
}

/** The article's `anchor()` returns the diff or the listing's line that the address names, if any. */
function casePage(item) {
  const all = item.changes.filter((change) => change.lines.length);
  const changed = sought(item);
  const [cards, more] = paged(el("div"), changed, 15, (change) => changeCard(change, item), "diff");
  const assertions = checks(item);
  const anchor = () => {
    const { diff, listing } = state.address;
    const at = changed.findIndex((change) => diffKey(change) === diff);
    return at >= 0 ? more.reveal(at).firstChild : listing && assertions?.line(Number(listing));
  };
  const some = [`Diffs: ${changed.length} of ${all.length} match. `, link({ q: "", line: "" }, "Show all")];
  return el(
    "article",
    { anchor },
    el("h2.name", badge(item.status), " ", item.id),
    el("p.muted", [item.target, item.place].filter(Boolean).join(" · ")),
    remarks(item),
    item.cost && totals(item),
    findings(item),
    assertions,
    item.cost && breakdown(item),
    stage(item),
    machineCode(item),
    kernelMap(item),
    changed.length && [el("h2", changed.length === all.length ? "Diffs" : some), cards, more],
    tunings(item),
    figures(item),
  );
}
