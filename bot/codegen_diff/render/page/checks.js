// A case's assertions, and the listing that they ran on.

const QUOTED_LINE = /(?<=^ *)\d+(?= \|)/gm;

/** Why an assertion fails. The number of each line that it quotes is a link into the listing. */
function checkDetail(item, detail) {
  if (!item.listing.length) return el("pre", detail);
  const numbers = detail.match(QUOTED_LINE) ?? [];
  // The last quotation is the nearest miss or the offending line, and the only one at which the Tab key stops.
  const number = (at) =>
    Object.assign(link({ item, listing: numbers[at] }, numbers[at]), { tabIndex: at === numbers.length - 1 ? 0 : -1 });
  return el(
    "pre",
    detail.split(QUOTED_LINE).map((text, at) => [text, at < numbers.length && number(at)]),
  );
}

/** The listing is drawn when it is opened. Its `line(number)` opens it, and returns that line's node. */
function listing(item) {
  const quoted = new Set(item.checks.flatMap((check) => check.detail.match(QUOTED_LINE) ?? []).map(Number));
  const nodes = new Map();
  const run = ([first, text]) =>
    el(
      "ol.listing",
      { start: first },
      text.split("\n").map((line, at) => {
        nodes.set(first + at, el(quoted.has(first + at) ? "li.quoted" : "li", line));
        return nodes.get(first + at);
      }),
    );
  const draw = () => nodes.size || fold.append(...item.listing.map(run));
  const line = (number) => {
    draw();
    fold.open = true;
    return nodes.get(number);
  };
  const fold = el(
    "details",
    { ontoggle: draw, line },
    el("summary", "Head's listing, on which the assertions ran"),
    el(
      "p.muted",
      "A long listing is cut down to the lines around those quoted. ",
      el("code", "codegen-diff show"),
      " prints it whole.",
    ),
  );
  return fold;
}

function checks(item) {
  if (!item.checks.length) return null;
  const row = (check) =>
    el(
      "tr",
      el("td", el("code", check.text), check.detail && checkDetail(item, check.detail)),
      el("td", badge(check.base)),
      el("td", badge(check.head)),
      el("td.place", check.place),
    );
  const open = item.checks.some((check) => check.head !== "pass" || check.base === "fail");
  const passing = item.checks.filter((check) => check.head === "pass").length;
  const lines = item.listing.length ? listing(item) : null;
  return el(
    "details.fold",
    { open, line: (number) => lines?.line(number) },
    el("summary", el("h2", `Assertions: ${passing} of ${item.checks.length} pass`)),
    table("checks", ["Assertion", "Base", "Head", ""], item.checks.map(row)),
    lines,
  );
}
