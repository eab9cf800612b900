// The address says all that the page shows, as in `#CASE?q=softmax&only=worse&diff=KERNEL`.

const FILTERS = ["q", "status", "only", "target", "row", "line"];
const ANCHORS = ["diff", "listing"];
const caseById = new Map(report.cases.map((item) => [item.id, item]));

/** The address in force, and the layout of diffs. `item` is the open case, and is absent on the overview. */
const state = { address: {}, layout: "split" };

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function readAddress(hash) {
  const text = hash.slice(1);
  const bare = caseById.get(text) ?? caseById.get(decoded(text)); // An id that was typed in may hold a `?`.
  const [id, ...query] = bare ? [text] : text.split("?");
  const given = new URLSearchParams(query.join("?"));
  const item = bare ?? caseById.get(decoded(id));
  const values = [...FILTERS, "sort", ...ANCHORS].map((name) => [name, given.get(name) ?? ""]);
  return { ...Object.fromEntries(values), item, unknown: item ? "" : decoded(id) };
}

/** The address that differs from the present one by `changes`. An anchor is never carried over. */
function hrefOf(changes) {
  const address = { ...state.address, ...blank(ANCHORS), ...changes };
  const given = [...FILTERS, "sort", ...ANCHORS].filter((name) => address[name]).map((name) => [name, address[name]]);
  return `#${encodeURIComponent(address.item?.id ?? "")}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

const blank = (names) => Object.fromEntries(names.map((name) => [name, ""]));
const listed = (value) => value.split(",").filter(Boolean);
const link = (changes, ...children) => el("a", { href: hrefOf(changes) }, children);
