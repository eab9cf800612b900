// Moving between addresses. Each entry of the history keeps its view, so Back returns to the same place.

const MOST_KEPT = 30;
const main = document.querySelector("main");
const kept = new Map();
let entryId;
let linked; // the filters and the order that the summary's links were made for

const newId = () => `${Date.now()} ${Math.random()}`;

/** Notes what the present entry shows, how far it is scrolled, and what has the focus. */
function keepPlace() {
  const place = { view: byId("view").firstChild, top: scrollY, focus: document.activeElement };
  kept.delete(entryId);
  kept.set(entryId, { ...place, listTop: byId("list").scrollTop });
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
}

/** Stores the scroll position in the history itself, where it outlasts a reload or a visit to a generated file. */
function storePlace() {
  history.replaceState({ ...history.state, id: entryId, top: scrollY }, "");
}

/** Draws the present address, with `view` if that was kept. */
function draw(view) {
  state.address = readAddress(location.hash);
  const { item, unknown } = state.address;
  showList();
  showFilters();
  byId("summary").hidden = byId("compared").hidden = Boolean(item) || isFiltered();
  if (!byId("summary").hidden && linked !== list.key) {
    linked = list.key;
    linkSummary();
  }
  byId("unknown").textContent = unknown && `This report has no case ${unknown}.`;
  byId("view").replaceChildren(view ?? (item ? casePage(item) : overview(list.items)));
  layDiffs();
}

function layDiffs() {
  for (const card of document.querySelectorAll("details.card")) card.lay();
  for (const layout of ["split", "unified"]) byId(layout).ariaPressed = state.layout === layout;
}

/** Scrolls to what the address names and gives it the focus, so that Tab and PageDown go on from there. */
function arrive({ atStart } = {}) {
  const anchor = byId("view").firstChild.anchor?.();
  if (anchor) anchor.scrollIntoView({ block: anchor.matches("li") ? "center" : "start" });
  else scrollTo(0, narrow() && !(atStart && !location.hash) ? main.offsetTop : 0);
  focusOn(anchor || main);
}

function go(href, { replace } = {}) {
  if (replace) history.replaceState(history.state, "", href);
  else {
    keepPlace();
    storePlace();
    history.pushState({ id: (entryId = newId()) }, "", href);
  }
  draw();
}

/** Applies a control's change and leaves the focus on it. All that is typed in one go is one step for Back. */
function refine(changes, typed = false) {
  go(hrefOf(changes), { replace: typed && history.state?.typed });
  const isLeftOut = state.address.item && !list.items.includes(state.address.item);
  if (isLeftOut) go(hrefOf({ item: null }), { replace: true });
  history.replaceState({ ...history.state, typed }, "");
  if (!narrow()) scrollTo(0, Math.min(scrollY, main.offsetTop));
}

/** Shows the entry that the browser has moved to: by Back or Forward, by an edit to the address, or by loading. */
function onEntry({ atStart } = {}) {
  if (!atStart) keepPlace();
  entryId = history.state?.id ?? newId();
  const place = kept.get(entryId);
  const top = place?.top ?? history.state?.top;
  draw(place?.view);
  if (!place) arrive({ atStart });
  if (top !== undefined) scrollTo(0, top);
  if (place) {
    byId("list").scrollTop = place.listTop;
    focusOn(place.focus.isConnected && place.focus !== document.body ? place.focus : main);
  }
  history.replaceState({ ...history.state, id: entryId }, "");
}

function follow(href) {
  go(href, { replace: href === (location.hash || "#") });
  arrive();
}

function onClick(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (!href.startsWith("#")) return storePlace();
  event.preventDefault();
  follow(href);
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
  const step = { j: 1, k: -1 }[event.key];
  const next = step && list.items[list.items.indexOf(state.address.item) + step];
  if (next) follow(hrefOf({ item: next }));
}

function start() {
  state.layout = narrow() ? "unified" : "split";
  for (const layout of ["split", "unified"])
    byId(layout).onclick = () => {
      state.layout = layout;
      layDiffs();
    };
  const root = document.documentElement.style;
  byId("theme").onclick = () => {
    const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.colorScheme = dark ? "light" : "dark";
  };
  startList(refine);
  pageSummary();
  history.scrollRestoration = "manual";
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("beforeunload", storePlace);
  addEventListener("popstate", () => onEntry());
  onEntry({ atStart: true });
}

start();
