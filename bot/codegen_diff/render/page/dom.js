"use strict";
// Text enters the page only as text nodes, so none of it can become markup.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

/** An element from `tag.class.class`, optional properties, and children, of which the empty are left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const say = (pieces) => pieces.map(([tag, text]) => el(tag, text));
const badge = (word) => word && el(`span.badge.${word}`, word);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const flat = (pieces) => pieces.map(([, text]) => text).join("");
const narrow = () => innerWidth <= 900; // as in the style sheet

/** A path or a case's name, which wraps between its parts and so not within a line's number. */
const breakable = (text) => text.split(/(?<=\/)|(?=[@[]|:\d+$)/).map((part, at) => [at && el("wbr"), part]);

/** Gives the focus to a node that need not be a stop of the Tab key, without scrolling. */
function focusOn(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

/**
 * Draws `size` of `items` into `into` at a time, which keeps the page quick whatever the report's size.
 * The button's `reveal(index)` draws as far as that item, and returns its node.
 */
function paged(into, items, size, draw, noun) {
  const nodes = [];
  const more = el("button.more", { onclick: () => focusOn(reveal(nodes.length)), reveal });
  function reveal(index) {
    while (nodes.length <= Math.min(index, items.length - 1))
      for (const item of items.slice(nodes.length, nodes.length + size)) nodes.push(into.appendChild(draw(item)));
    more.hidden = nodes.length >= items.length;
    more.textContent = `Show more (${count(items.length - nodes.length, noun)} left)`;
    return nodes[index];
  }
  reveal(0);
  return [into, more];
}

function table(name, heads, rows) {
  return el(
    `table.${name}`,
    el(
      "tr",
      heads.map((head) => el("th", head)),
    ),
    rows,
  );
}
