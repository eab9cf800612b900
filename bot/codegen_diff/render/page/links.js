// Links from what is said of a case to its kernels' diffs and to the project's lines.

/** What names a section in an address. A removed one may share its title with one of head's. */
const diffKey = (change) => change.head ?? `base ${change.base}`;
const kernelName = (title) => title?.match(/(?:^| )kernel (\S+)/)?.[1];
const shortTitle = (title) => title.replace(/^(graph \S+ )?kernel /, "");
const diffLink = (item, change, ...children) => link({ item, diff: diffKey(change) }, children);
const comesFrom = (change, place) => change.source.some((line) => line.place === place);

/** The diff of the kernel with this name. In a graph, a hand-written kernel's name has a counter after it. */
function diffOf(item, name) {
  const titled = (side, bare) => (change) => change.lines.length && bare(kernelName(change[side]) ?? "") === name;
  const [whole, uncounted] = [(text) => text, (text) => text.replace(/_\d+$/, "")];
  const ways = name ? [titled("head", whole), titled("base", whole), titled("head", uncounted)] : [];
  const found = ways.map((way) => item.changes.filter(way)).find((changes) => changes.length) ?? [];
  // Each graph counts its kernels from 0, so a name that two graphs have does not say which is meant.
  const graphs = new Set(found.map((change) => (change.head ?? change.base).split("kernel ")[0]));
  return graphs.size === 1 ? found[0] : null;
}

/** `node`, as a link if its text is the name of a kernel that changed. */
function kernelLink(item, node) {
  const change = diffOf(item, node.textContent);
  return change ? diffLink(item, change, node) : node;
}

const sayOf = (item, pieces) => say(pieces).map((node) => (node.matches("code") ? kernelLink(item, node) : node));

/** A line's page shows its text, the cases that it bears on, and the diffs that come from it. */
const placeLink = (place) => place && el("a.place", { href: hrefOf({ item: null, line: place }) }, breakable(place));

/** A finding's sentence. If that names no kernel, it is followed by one that comes from the finding's line. */
function findingText(item, pieces, place) {
  const nodes = sayOf(item, pieces);
  if (nodes.some((node) => node.matches("a"))) return nodes;
  const kernels = item.changes.filter((change) => change.kind === "kernel" && change.lines.length);
  const made = kernels.filter((change) => comesFrom(change, place));
  if (!made.length) return nodes;
  const first = diffLink(item, made[0], el("code", shortTitle(made[0].head ?? made[0].base)));
  return [nodes, el("small.made", "From this line: ", first, made.length > 1 && ` and ${made.length - 1} more`)];
}
