// The list of cases, with the controls that filter and sort it.

const CASES_AT_FIRST = 300;
const PRICED = report.cases.some((item) => item.cost);

/** Cases that have no such figure come last, whichever way the rest is sorted. */
function byRatio(total, sign) {
  const ratio = (item) => item.cost?.totals[total]?.ratio ?? null;
  return (a, b) => (ratio(a) === null) - (ratio(b) === null) || sign * (ratio(b) - ratio(a));
}

const ORDERS = new Map([
  ["", ["Most important first", () => 0]],
  ...(PRICED
    ? [
        ["cost", ["Cost: largest rise first", byRatio(0, 1)]],
        ["cost-fall", ["Cost: largest fall first", byRatio(0, -1)]],
        ["memory", ["Peak memory: largest rise first", byRatio(1, 1)]],
        ["memory-fall", ["Peak memory: largest fall first", byRatio(1, -1)]],
      ]
    : []),
  ["name", ["By name", (a, b) => a.name.localeCompare(b.name, "en", { numeric: true })]],
]);

const list = { items: [], more: null, key: null };

function entry(item) {
  const figure = (total) =>
    el("small", { className: total?.mark ?? "", title: total ? `${total.measure}: ${total.text}` : "" }, total?.factor);
  const totals = item.cost?.totals ?? [];
  const unsaid = item.marks.find((mark) => !totals.some((total) => total.mark === mark));
  const word = unsaid ?? (!["changed", "unchanged"].includes(item.status) && item.status);
  return el(
    "a",
    { href: hrefOf({ item }), title: `${item.id}: ${item.status}`, tabIndex: -1 },
    el(`i.dot.${item.status}`),
    el("span", el("span.name", breakable(item.name)), word && [" ", el(`small.${word}`, word)]),
    item.cost && [figure(totals[0]), figure(totals[1])],
  );
}

/** Brings the list and its controls into line with the address. It is drawn again only if its filters changed. */
function showList() {
  const { address } = state;
  if (list.key !== hrefOf({ item: null })) {
    list.key = byId("home").href = hrefOf({ item: null });
    list.items = matchingCases().sort(ORDERS.get(address.sort)?.[1] ?? (() => 0));
    const [entries, more] = paged(el("div"), list.items, CASES_AT_FIRST, entry, "case");
    list.more = more;
    byId("list").replaceChildren(entries, more);
    byId("list").scrollTop = 0;
    byId("matches").textContent = tally();
  }
  if (byId("search").value !== address.q) byId("search").value = address.q;
  byId("target").value = address.target;
  byId("sort").value = ORDERS.has(address.sort) ? address.sort : "";
  for (const button of document.querySelectorAll(".toggles button"))
    button.ariaPressed = listed(address[button.parentNode.id]).includes(button.value);
  const open = address.item ? list.more.reveal(list.items.indexOf(address.item)) : byId("home");
  document.querySelector("nav [aria-current]")?.removeAttribute("aria-current");
  open?.setAttribute("aria-current", "page");
  const stop = (address.item && open) || list.more.reveal(0);
  if (stop) makeTabStop(stop);
  if (address.item && open) scrollListTo(open);
}

const isFiltered = () => FILTERS.some((name) => state.address[name].trim());
const tally = () =>
  (isFiltered() ? `${list.items.length.toLocaleString("en")} of ` : "") + count(report.cases.length, "case");

/** Scrolls the list alone, where `scrollIntoView` would move the page too. */
function scrollListTo(node) {
  const box = byId("list");
  const height = narrow()
    ? box.clientHeight
    : Math.min(box.clientHeight, innerHeight - box.getBoundingClientRect().top);
  box.scrollTop = Math.min(node.offsetTop, Math.max(box.scrollTop, node.offsetTop + node.offsetHeight - height));
}

/** The Tab key stops once in a list or a row of buttons, and the arrow keys move within it. */
function makeTabStop(node) {
  for (const other of node.parentNode.querySelectorAll("[tabindex='0']")) other.tabIndex = -1;
  node.tabIndex = 0;
}

function arrowKeys(group, selector, members) {
  group.onkeydown = (event) => {
    if (!event.target.matches(selector) || event.altKey || event.ctrlKey || event.metaKey) return;
    const at = [...event.target.parentNode.children].indexOf(event.target);
    const to = {
      ArrowDown: at + 1,
      ArrowRight: at + 1,
      ArrowUp: at - 1,
      ArrowLeft: at - 1,
      Home: 0,
      End: members.size() - 1,
    };
    if (!(event.key in to)) return;
    event.preventDefault();
    const next = members.at(to[event.key]);
    if (!next) return;
    makeTabStop(next);
    next.focus();
  };
}

/** `refine(changes, typed)` is called with what a control changes in the address. */
function startList(refine) {
  const targets = [...new Set(report.cases.map((item) => item.target))].sort();
  byId("target").append(...targets.map((target) => el("option", { value: target }, target)));
  byId("target").hidden = targets.length < 2;
  byId("sort").append(...[...ORDERS].map(([value, [label]]) => el("option", { value }, label)));
  for (const name of ["target", "sort"]) byId(name).onchange = () => refine({ [name]: byId(name).value });
  byId("search").oninput = () => refine({ q: byId("search").value }, true);
  byId("search").onkeydown = (event) => {
    const next = { ArrowDown: list.more.reveal(0), Enter: document.querySelector("main") }[event.key];
    if (!next || event.isComposing) return;
    event.preventDefault();
    focusOn(next);
  };
  for (const group of document.querySelectorAll(".toggles")) {
    const buttons = [...group.children];
    for (const button of buttons) {
      button.tabIndex = button === buttons[0] ? 0 : -1;
      button.onclick = () => {
        const chosen = new Set(listed(state.address[group.id]));
        chosen.delete(button.value) || chosen.add(button.value);
        refine({ [group.id]: [...chosen].join() });
      };
    }
    arrowKeys(group, "button", { size: () => buttons.length, at: (index) => buttons[index] });
  }
  arrowKeys(byId("list"), "a", { size: () => list.items.length, at: (index) => list.more.reveal(index) });
}
