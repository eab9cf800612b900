// Unified hunks, drawn side by side or as they are, with syntax colours and the changed words marked.

const MOST_CELLS = 40000; // of an alignment's table; past that, pair by position and mark no words
const words = (text) => text.match(/\w+|\s+|[^\w\s]/gu) ?? [];

/** The pairs of indices, in order, whose scores add up to the most. */
function align(left, right, score) {
  const best = Array.from({ length: left.length + 1 }, () => new Float64Array(right.length + 1));
  for (let i = left.length; i--;)
    for (let j = right.length; j--;)
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + score(left[i], right[j]));
  const pairs = [];
  for (let i = 0, j = 0; i < left.length && j < right.length;) {
    const gain = score(left[i], right[j]);
    if (gain && best[i][j] === best[i + 1][j + 1] + gain) pairs.push([i++, j++]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return pairs;
}

function likeness(left, right) {
  let shared = 0;
  for (const word of left) shared += right.has(word);
  const dice = (2 * shared) / (left.size + right.size);
  return dice >= 0.65 ? dice : 0;
}

/** Rows of [removed, added] in which like lines face each other and know it. */
function face(removed, added) {
  const bags = (lines) => lines.map((line) => new Set(words(line.text.trim())));
  const small = removed.length * added.length <= MOST_CELLS;
  const pairs = small
    ? align(bags(removed), bags(added), likeness)
    : removed.slice(0, added.length).map((_, index) => [index, index]);
  const rows = [];
  let i = 0,
    j = 0;
  for (const [endI, endJ] of [...pairs, [removed.length, added.length]]) {
    while (i < endI || j < endJ) rows.push([i < endI ? removed[i++] : null, j < endJ ? added[j++] : null]);
    if (i === removed.length) break;
    removed[i].twin = added[j];
    added[j].twin = removed[i];
    rows.push([removed[i++], added[j++]]);
  }
  return rows;
}

/** The rows of both views. A context line stands on both sides of its row, and a hunk's header on neither. */
function parse(change) {
  const split = [],
    unified = [];
  let base = 0,
    head = 0,
    removed = [],
    added = [];
  const flush = () => {
    if (removed.length + added.length) for (const row of face(removed, added)) split.push(row);
    removed = [];
    added = [];
  };
  change.lines.forEach((text, index) => {
    const line = { sign: text[0], text: text.slice(1), colouring: change.colouring[index] };
    unified.push(line);
    if (line.sign === "-") return removed.push(Object.assign(line, { base: base && base++ }));
    if (line.sign === "+") return added.push(Object.assign(line, { head: head && head++ }));
    flush();
    if (line.sign === " " || !text)
      return split.push([Object.assign(line, { base: base && base++, head: head && head++ }), line]);
    const start = text.match(/^@@ -(\d+)\S* \+(\d+)\S* @@/);
    if (start) [base, head] = [+start[1], +start[2]];
    line.header = start ? start[0] : text;
    split.push([line]);
  });
  flush();
  return { split, unified };
}

/** For each character of a line, whether its twin lacks it. */
function marks(line) {
  if (!line.twin) return [];
  const [old, now] = (line.sign === "-" ? [line, line.twin] : [line.twin, line]).map(({ text }) => words(text));
  if (old.length * now.length > MOST_CELLS * 10) return [];
  const side = line.sign === "-" ? 0 : 1;
  const kept = new Set(align(old, now, (a, b) => (a === b ? (/\w/.test(a) ? 2 : 1) : 0)).map((pair) => pair[side]));
  return [old, now][side].flatMap((word, index) => Array.from(word, () => !kept.has(index)));
}

function painted(line, from = 0) {
  const marked = marks(line);
  if (!line.colouring && !marked.length) return line.text.slice(from);
  const characters = Array.from(line.text); // lengths were counted in code points
  const colours = report.colourings[line.colouring].flatMap(([length, name]) => Array(length).fill(name));
  const nodes = [];
  for (let start = from, end = from + 1; start < characters.length; end++) {
    if (end < characters.length && colours[end] === colours[start] && marked[end] === marked[start]) continue;
    const text = characters.slice(start, end).join("");
    nodes.push(el(marked[start] ? "mark" : "span", { className: colours[start] ?? "" }, text));
    start = end;
  }
  return nodes;
}

const tint = (line) => (line ? ({ "-": "del", "+": "ins" }[line.sign] ?? "same") : "gap");
const gutter = (line, side) => el(`td.gutter.${tint(line)}`, line?.[side] && String(line[side]));
const headerRow = (line, colSpan) => el("tr.hunk", el("td", { colSpan }, line.header));

/** Indentation takes half its width, since generated loops nest deeply, and a wrapped line hangs below it. */
function codeCell(line) {
  if (!line) return el("td.code.gap");
  const indent = line.text.match(/^ */)[0];
  const moved = line.twin?.text.trim() === line.text.trim() && line.twin.text !== line.text;
  const cell = el(
    `td.code.${tint(line)}`,
    el("div", indent && el(moved ? "mark.indent" : "span.indent", indent), painted(line, indent.length)),
  );
  cell.style.setProperty("--indent", Math.min(indent.length, 40));
  return cell;
}

function diffTable(change, layout) {
  // What only one side has would leave half of the table empty.
  const split = layout === "split" && change.base !== null && change.head !== null;
  const rows = parse(change)[split ? "split" : "unified"];
  const draw = split
    ? ([old, now]) =>
        old?.header
          ? headerRow(old, 4)
          : el("tr", gutter(old, "base"), codeCell(old), gutter(now, "head"), codeCell(now))
    : (line) =>
        line.header ? headerRow(line, 3) : el("tr", gutter(line, "base"), gutter(line, "head"), codeCell(line));
  const columns = split ? ["col.narrow", "col", "col.narrow", "col"] : ["col.narrow", "col.narrow", "col"];
  const into = el(
    `table.diff.${split ? "split" : "unified"}`,
    el(
      "colgroup",
      columns.map((name) => el(name)),
    ),
  );
  return paged(into, rows, 200, draw, "line");
}

function sourceLines(change) {
  if (!change.source.length) return null;
  const draw = (line) =>
    el(
      line.changed ? "li.edited" : "li",
      el("span.place", placeLink(line.place), line.changed && " · changed"),
      el("code", painted(line)),
    );
  // The lines that this change touched are never the ones left behind the button.
  const lines = change.source.toSorted((a, b) => b.changed - a.changed);
  return el("aside", el("h4", "Generated from"), paged(el("ul"), lines, 6, draw, "line"));
}

/** A section's diff. With `item`, its title is a link to it in that case. */
function changeCard(change, item, ...caption) {
  const tally = (sign) => change.lines.filter((line) => line[0] === sign).length;
  const fate = change.base === null ? "added" : change.head === null ? "removed" : null;
  const title = fate || change.base === change.head ? (change.head ?? change.base) : `${change.base} → ${change.head}`;
  const lines = el("div");
  let drawn;
  const lay = () => drawn === state.layout || lines.replaceChildren(...diffTable(change, (drawn = state.layout)));
  lay();
  return el(
    "details.card",
    { open: true, lay },
    el(
      "summary",
      el("span.title", item ? diffLink(item, change, title) : title),
      badge(fate),
      el("span.plus", `+${tally("+")}`),
      el("span.minus", `−${tally("-")}`),
      change.same_machine_code && el("span.muted", "same machine code"),
      el("span.caption", caption),
    ),
    el("div.body", sourceLines(change), lines),
  );
}
