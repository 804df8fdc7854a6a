import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, percent } from "../format.js";
import { attempt, form, select } from "../forms.js";
import { callout, empty, heading, meter, panel, region } from "../widgets.js";
import { entries } from "./entries.js";
import { Visitor } from "./visitor.js";

const SHOWN = 10;
const TYPES = { item: "Items", "item,group,query": "Items, groups and searches" };

export function playground(service) {
  const visitor = new Visitor(service, () => board.reload());
  const query = h("input", {
    type: "search",
    "aria-label": "Search as this visitor",
    placeholder: "Search as this visitor",
    maxLength: 300,
  });
  const types = select(TYPES, {
    "aria-label": "What the card may hold",
    onchange: () => board.reload(),
  });
  const [card, results, intent, errors] = [h("div"), h("div"), h("div"), h("div")];
  const opened = new Set();
  let found = null;
  let lastCard = null;

  async function search(words) {
    query.value = words;
    found = await get("items", { query: words, k: SHOWN });
    if (words.trim()) visitor.search(words.trim(), found.items);
    else board.reload();
  }

  const button = (words, { item, title }, list, onclick) =>
    h(
      "button.small",
      { onclick, "aria-label": `${words} ${title}`, "data-key": `${list} ${words} ${item}` },
      words,
    );
  const actions = (list, shown) => (entry) =>
    entry.type === "item"
      ? [
          button("Click", entry, list, () => visitor.act("click", entry, shown)),
          button("Book", entry, list, () => visitor.act("book", entry)),
        ]
      : button(
          "Search",
          entry,
          list,
          attempt(() => search(entry.title)),
        );

  function show(play, given) {
    fill(
      card,
      play.card.length
        ? entries(play.card, { name: "card", before: lastCard, opened, actions: actions("card") })
        : empty("The card is empty", "No available item is left for this visitor."),
    );
    fill(
      results,
      given.length
        ? entries(play.reranked, {
            name: "list",
            before: given,
            opened,
            actions: actions(
              "list",
              given.map((each) => each.item),
            ),
          })
        : empty("Nothing matches", "Try part of a title, an id, or a place."),
      found.matches > SHOWN &&
        h("p.footnote", `The ${SHOWN} most popular of ${count(found.matches)} items.`),
    );
    fill(intent, labels(play.intent));
    lastCard = play.card;
  }

  const columns = h(
    ".playground",
    panel(
      { title: "You may like", note: "Arrows show the change since the last step" },
      service.types.length > 1 && h(".row", types),
      card,
    ),
    panel(
      { title: "Re-ranked list", note: "Arrows show the change from the order by popularity" },
      form(
        "row",
        attempt(() => search(query.value)),
        query,
        h("button", "Search"),
      ),
      results,
    ),
    h(".stack", panel({ title: "Predicted intent" }, intent), visitor.timeline),
  );
  let latest = 0;
  const board = region(async () => {
    const turn = ++latest;
    found ??= await get("items", { k: SHOWN });
    const given = found.items.map(({ item }) => ({ item, type: "item" }));
    const asked = {
      k: SHOWN,
      types: types.value.split(","),
      candidates: given.map((each) => each.item),
    };
    try {
      const play = await post("playground", { ...visitor.request(), ...asked });
      if (turn === latest) show(play, given);
      fill(errors);
    } catch (error) {
      // With the lists still there, the step at fault can be undone.
      if (!lastCard) throw error;
      fill(errors, callout("bad", error.message));
    }
    return columns;
  });
  return [
    heading(
      "Playground",
      "Act as a visitor and watch the answers change. Nothing here is logged or counted.",
    ),
    visitor.controls,
    errors,
    board,
  ];
}

function labels(intent) {
  if (!intent)
    return h(
      "p.muted",
      "This model predicts no intent. Train it with --labels or --label-attribute.",
    );
  const bar = (each) =>
    h(
      "li",
      h("span", each.label),
      h("span.numeric", percent(each.probability)),
      meter(each.probability),
    );
  return [h("ol.bars", intent.map(bar)), h("p.footnote", intent[0]?.reason)];
}
