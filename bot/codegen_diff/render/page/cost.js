// Where a case's time and memory go.

const SIDES = ["base", "head"];
const CURVE_HEIGHT = 200; // as in breakdown.py
const PLOT = { top: 24, height: 170, bottom: 22 };

function totals(item) {
  const { cost } = item;
  const row = (total) => el("tr", el("th", `Estimated ${total.measure}`), el("td", badge(total.mark), " ", total.text));
  return [
    el("h2", "Cost"),
    el("table.figures.totals", cost.totals.map(row)),
    cost.why.length && el("p", findingText(item, cost.why, cost.place), cost.place && " ", placeLink(cost.place)),
    cost.caveats.map((caveat) => el("p.callout", say(caveat))),
  ];
}

function steps(item) {
  const { timed, rows, more } = item.cost.steps;
  if (!rows.length) return null;
  const bar = (length, at) => {
    const node = el(`i.bar.${SIDES[at]}`);
    node.style.width = `${length}%`;
    return node;
  };
  const side = ([figure, ...remarks]) =>
    el(
      "td",
      figure ?? "–",
      remarks.map((remark) => el("small", remark)),
    );
  const row = ([names, where, bars, base, head, differences]) =>
    el(
      "tr",
      el(
        "td",
        names.map((name, at) => [at && el("span.step", " → "), kernelLink(item, el("span.step", name))]),
        " ",
        el("span.place", where),
        el("div", { ariaHidden: true }, bars.map(bar)),
      ),
      side(base),
      side(head),
      el(
        "td",
        differences.map((text) => el(text[0] === "+" ? "div.rise" : "div.fall", text)),
      ),
    );
  const heads = ["Step", key("base"), key("head"), "Difference"];
  return [
    el("h2", `Estimated ${timed ? "GPU time" : "traffic and arithmetic"} by step`),
    el("p.muted", `The largest differences come first. The bars show ${timed ? "time" : "traffic"}.`),
    paged(table("steps", heads, []), rows, 8, row, "step"),
    more && el("p.muted", `Not listed: ${count(more, "further step")}.`),
  ];
}

const key = (side) => [el(`i.key.${side}`), side === "base" ? "Base" : "Head"];

/** Where each pass of a side starts and ends, from 0 to 100. Sides that both have a backward pass start it together. */
function spans(memory, side) {
  if (memory[side].passes.length < 2) return [[0, 100]];
  const split = SIDES.map((name) => memory[name].passes).filter((passes) => passes.length > 1);
  const shares = split.map(([forward, backward]) => forward.length / (forward.length + backward.length));
  const start = Math.min(Math.max((100 * shares.reduce((sum, share) => sum + share)) / shares.length, 20), 75);
  return [
    [0, start],
    [start, 100],
  ];
}

function plot(memory) {
  const floor = PLOT.top + PLOT.height;
  const x = (side, pass, point) => {
    const [from, to] = spans(memory, side)[pass];
    return from + ((to - from) * point) / memory[side].passes[pass].length;
  };
  const area = (side) => {
    const stairs = memory[side].passes.flatMap((points, pass) =>
      points.map((held, point) => `V${CURVE_HEIGHT - held}H${x(side, pass, point + 1).toFixed(2)}`),
    );
    return svg("path", { class: side, d: `M0 ${CURVE_HEIGHT}${stairs.join("")}V${CURVE_HEIGHT}` });
  };
  const peaks = SIDES.map((side) => {
    const [pass, point] = memory[side].peak_at;
    const y = floor - (PLOT.height * memory[side].passes[pass][point]) / CURVE_HEIGHT;
    return { side, x: x(side, pass, point + 0.5), y };
  }).sort((one, other) => one.y - other.y);
  const peak = ({ side, x, y }, at) => {
    const crowded = at && y - peaks[0].y < 20; // The lower label then goes beneath its point.
    const anchor = x < 25 ? "start" : x > 75 ? "end" : "middle";
    const label = { class: side, x: `${x}%`, y: crowded ? y + 17 : y - 8, "text-anchor": anchor };
    return [
      svg("circle", { class: side, cx: `${x}%`, cy: y, r: 4 }),
      svg("text", label, `${side} ${memory[side].peak}`),
    ];
  };
  const trained = SIDES.filter((side) => memory[side].passes.length > 1);
  const start = trained.length && `${spans(memory, trained[0])[1][0]}%`;
  const backward = start && [
    svg("line", { class: "backward", x1: start, x2: start, y1: PLOT.top, y2: floor + PLOT.bottom }),
    svg("text", { x: start, dx: 6, y: floor + 16 }, trained.length > 1 ? "backward" : `backward (${trained[0]})`),
  ];
  const described = SIDES.map((side) => {
    const {
      peak,
      peak_at: [pass],
      passes,
    } = memory[side];
    return `${side} peaks at ${peak}${passes.length > 1 ? ` in the ${pass ? "backward" : "forward"} pass` : ""}`;
  });
  const text = `Estimated memory over the steps: ${described.join(", and ")}.`;
  const frame = { y: PLOT.top, height: PLOT.height, viewBox: `0 0 100 ${CURVE_HEIGHT}`, preserveAspectRatio: "none" };
  return el(
    "figure",
    svg(
      "svg",
      { class: "plot", role: "img", "aria-label": text, height: floor + PLOT.bottom },
      svg("svg", frame, ...SIDES.map(area)),
      svg("line", { x1: 0, x2: "100%", y1: floor, y2: floor }),
      svg("text", { y: floor + 16 }, start ? "forward" : "first step"),
      ...(backward || [svg("text", { x: "100%", y: floor + 16, "text-anchor": "end" }, "last step")]),
      ...peaks.flatMap(peak),
    ),
    el("figcaption.muted", "Memory above what was held before the first call. Both sides are drawn to one width."),
  );
}

function memoryUse(memory) {
  if (!memory) return null;
  const row = ([name, size, place]) =>
    el("tr", el("td", el("span.step", name), " ", el("span.place", place)), el("td", size));
  const held = (side) => {
    const { peak, held, rest } = memory[side];
    const others = rest && el("tr", el("td.muted", "All else"), el("td", rest));
    return table("steps.held", [[key(side), ": held at the peak"], peak], [held.map(row), others]);
  };
  return [el("h2", "Estimated memory"), el("div.memory", plot(memory), el("div", SIDES.map(held)))];
}

/** The total that has a finding comes first. */
function breakdown(item) {
  const { cost } = item;
  const parts = [steps(item), memoryUse(cost.memory)];
  return cost.totals[1]?.mark && !cost.totals[0].mark ? parts.reverse() : parts;
}
