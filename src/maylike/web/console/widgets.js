// The pieces that pages are made of.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

export const heading = (title, lead, ...tools) =>
  h("header.heading", h("div", h("h1", { tabIndex: -1 }, title), h("p", lead)), h(".tools", tools));

export const panel = ({ title, note, tools }, ...children) =>
  h(
    "section.panel",
    { "aria-label": title },
    h("header", h("div", h("h2", title), note && h("p", note)), tools && h(".tools", tools)),
    children,
  );

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

export const callout = (tone, ...children) =>
  h(`.callout.${tone}`, { role: tone === "bad" ? "alert" : null }, children);

export const empty = (title, advice, action) =>
  h(".state", icon("empty"), h("h3", title), h("p", advice), action);

export const figure = (label, value, note) =>
  h(".figure", h("span", label), h("strong", value), note && h("small", note));

/** Pairs of a label and a value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(Boolean).map(([label, value]) => [h("dt", label), h("dd", value)]),
  );

export const twoLines = (main, detail) => h(".two-lines", h("span", main), h("small", detail));

export const meter = (share, tone = "") =>
  h(`.meter.${tone}`, h("span", { style: { width: `${100 * Math.min(Math.abs(share), 1)}%` } }));

export const link = (page, query, ...children) =>
  h("a", { href: `#/${page}?${new URLSearchParams(query)}` }, children);

/** Keeps a choice in the address, so that it can be shared or reloaded. */
export function remember(name, value) {
  const [page, query] = location.hash.split("?");
  const parameters = new URLSearchParams(query);
  parameters.set(name, value);
  history.replaceState(null, "", `${page || "#/"}?${parameters}`);
}

/** Shows what `render` gives, and until then that it is loading. Only the latest `reload` counts. */
export function region(render) {
  const element = h(".region", h(".skeleton", { role: "status", "aria-label": "Loading" }));
  let latest = 0;
  element.reload = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await render().catch((error) => failure(error, element.reload));
    if (turn !== latest) return;
    if (content !== element.firstChild) fill(element, content);
    element.ariaBusy = "false";
  };
  // Later, so that `render` may refer to the region itself.
  element.ariaBusy = "true";
  queueMicrotask(element.reload);
  return element;
}

export function failure(error, retry) {
  if (!("code" in error)) console.error(error);
  return h(
    ".state.failed",
    { role: "alert" },
    icon("error"),
    h("h3", "This could not be shown"),
    h("p", error.message),
    h("button", { onclick: retry }, "Try again"),
  );
}
