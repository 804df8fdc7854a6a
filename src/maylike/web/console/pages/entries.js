// A ranked list in which each entry shows how it moved, and opens to its workings.

import { h } from "../dom.js";
import { decimal, percent, signed } from "../format.js";
import { icon } from "../icons.js";
import { badge, meter, twoLines } from "../widgets.js";
import { sourceName } from "./sources.js";

const MOST_PARTS = 7;

/** `before` is the list that movement is measured from. `opened` outlasts a redrawing. */
export function entries(list, { name, before, opened, actions }) {
  const identity = (entry) => `${name} ${entry.type} ${entry.item}`;
  const earlier = before?.map(identity);

  function line(entry, place) {
    const key = identity(entry);
    const detail = workings(entry);
    const show = () => {
      detail.hidden = !opened.has(key);
      opener.ariaExpanded = String(opened.has(key));
    };
    const toggle = () => {
      if (!opened.delete(key)) opened.add(key);
      show();
    };
    const market =
      entry.market && !entry.title.includes(entry.market) && h("small.market", entry.market);
    const title = [
      h("span.title", entry.title),
      " ",
      entry.type === "item" ? market : badge(entry.type),
    ];
    const opener = h(
      "button.opener",
      { onclick: toggle, "data-key": key },
      icon("open"),
      twoLines(title, entry.reason),
    );
    show();
    return h(
      "li",
      h(".rank", h("span", place + 1), earlier && movement(earlier.indexOf(key), place)),
      opener,
      h(".tools", actions(entry)),
      detail,
    );
  }
  return h("ol.entries", list.map(line));
}

function movement(was, place) {
  if (was < 0) return h("span.move.new", "new");
  if (was === place) return null;
  const [way, arrow] = was > place ? ["up", "↑"] : ["down", "↓"];
  const steps = Math.abs(was - place);
  return h(
    `span.move.${way}`,
    { role: "img", "aria-label": `${way} ${steps}` },
    `${arrow}${steps}`,
  );
}

function workings({ opinions, parts, score }) {
  const chances = Object.entries(opinions);
  return h(
    ".workings",
    h("h3", "Experts' opinions"),
    h("p", "The chance that each gives this of being wanted next"),
    chances.length ? bars(chances, percent) : h("p.muted", "No expert proposed it."),
    h("h3", `Parts of the score, ${decimal(score)}`),
    h("p", "How far each puts it above or below the average candidate"),
    bars(bySource(parts), signed),
  );
}

/** A feature is named `source.signal`. The smallest sources are summed. */
function bySource(parts) {
  const sums = new Map();
  for (const [feature, effect] of Object.entries(parts)) {
    const source = feature.startsWith("rule:") ? feature : feature.split(".")[0];
    sums.set(source, (sums.get(source) ?? 0) + effect);
  }
  const ordered = [...sums].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = ordered.splice(MOST_PARTS);
  return rest.length
    ? [...ordered, ["all else", rest.reduce((sum, each) => sum + each[1], 0)]]
    : ordered;
}

function bars(pairs, words) {
  const largest = Math.max(...pairs.map(([, value]) => Math.abs(value)));
  const bar = ([source, value]) =>
    h(
      "li",
      h("span", sourceName(source)),
      meter(value / largest, value < 0 ? "bad" : ""),
      h("span.numeric", words(value)),
    );
  return h("ul.bars.inline", pairs.map(bar));
}
