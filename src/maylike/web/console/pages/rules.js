import { get, put } from "../api.js";
import { fill, h } from "../dom.js";
import { NONE, count, percent } from "../format.js";
import { attempt, segments, toast } from "../forms.js";
import { table } from "../table.js";
import { badge, empty, heading, panel, region, remember, twoLines } from "../widgets.js";
import { cities, transitions } from "./patterns.js";
import { periodPicker } from "./period.js";
import { editRule, rulePath } from "./rule-editor.js";
import { RULE, sourceMeaning, sourceName } from "./sources.js";

const TABS = { rules: "Rules", experts: "Experts", transitions: "Transitions", cities: "Cities" };
const VIEWS = { rules: ruleList, experts: expertList, transitions, cities };

export function rules(service, parameters) {
  const content = h(".stack");
  const first = Object.hasOwn(TABS, parameters.get("tab")) ? parameters.get("tab") : "rules";
  const show = (tab) => fill(content, VIEWS[tab](service, parameters));
  const tabs = segments("View", TABS, first, (tab) => {
    remember("tab", tab);
    show(tab);
  });
  show(first);
  return [
    heading("Rules and experts", "Who proposes what for the card, and how well it does.", tabs),
    content,
  ];
}

async function cardSources(days) {
  const { period } = await get("stats/brief", { days });
  return new Map(
    period.sources.filter((each) => each.surface === "card").map((each) => [each.source, each]),
  );
}

const UNBIASED = "Unbiased click rate";
const measure = (title, hint, value, words) => ({
  title,
  hint,
  numeric: true,
  broad: title === UNBIASED,
  sort: ({ figures }) => figures && value(figures),
  show: ({ figures }) => (figures ? words(value(figures), figures) : NONE),
});
const MEASURES = [
  measure(
    "Trigger rate",
    "The share of cards for which it had something to offer",
    (each) => each.trigger_rate,
    percent,
  ),
  measure("Exposure", "Its entries on cards that were seen", (each) => each.entries, count),
  measure(
    "Click rate",
    "Of those entries, in the slots that the ranker gave them",
    (each) => each.entry_click_through,
    percent,
  ),
];
const BY_EXPOSURE = { title: "Exposure", descending: true };
const RULE_RATE = measure(
  UNBIASED,
  "What one of its targets would get in a random slot, with a 95% interval",
  (each) => each.unbiased_rate?.value,
  (rate, { unbiased_rate: range }) =>
    range ? twoLines(percent(rate), `${percent(range.low)} to ${percent(range.high)}`) : NONE,
);
const EXPERT_RATE = measure(
  UNBIASED,
  "Of its entries that exploration put in a random slot",
  (each) => each.explored_rate,
  (rate, { explored }) =>
    explored ? twoLines(percent(rate), `of ${count(explored)} explored`) : NONE,
);

function ruleList(service, parameters) {
  const view = { ...BY_EXPOSURE };
  const period = periodPicker(parameters, () => list.reload());
  const query = h("input", {
    type: "search",
    "aria-label": "Filter the rules",
    placeholder: "Filter",
    oninput: () => draw(),
  });
  const rows = h("div");
  let book = { rules: [], skipped: {}, revisions: {} };
  let sources = new Map();

  const edit = (rule) => editRule(rule, book, service, list.reload);
  const flip = (rule) =>
    attempt(async () => {
      const now = await get("rules");
      const latest = now.rules.find((each) => each.id === rule.id);
      if (!latest) {
        await list.reload();
        throw new Error(`Someone has deleted ${rule.id}.`);
      }
      book = await put(rulePath(rule.id, now), { ...latest, enabled: !rule.enabled });
      toast(`${rule.id} is ${rule.enabled ? "off" : "on"}.`);
      draw();
    });
  const toggle = ({ rule }) =>
    h("button.switch", {
      role: "switch",
      "aria-checked": rule.enabled,
      "aria-label": rule.id,
      "data-key": `switch ${rule.id}`,
      onclick: flip(rule),
    });
  const name = ({ rule }) => {
    const opener = h(
      "button.link",
      { "data-key": `edit ${rule.id}`, onclick: () => edit(rule) },
      rule.id,
    );
    if (!Object.hasOwn(book.skipped, rule.id)) return twoLines(opener, rule.reason);
    return twoLines([opener, " ", badge("Skipped", "warn")], book.skipped[rule.id]);
  };
  const columns = [
    { title: "Rule", main: true, show: name, sort: ({ rule }) => rule.id },
    ...MEASURES,
    RULE_RATE,
    { title: "On", numeric: true, show: toggle },
  ];

  function draw() {
    const words = query.value.trim().toLowerCase();
    const found = book.rules.filter((rule) =>
      `${rule.id} ${rule.reason}`.toLowerCase().includes(words),
    );
    const shown = found.map((rule) => ({ rule, figures: sources.get(RULE + rule.id) }));
    if (found.length) fill(rows, table(columns, shown, { view }));
    else if (book.rules.length)
      fill(rows, empty("No rule matches", "The filter looks at ids and reasons."));
    else
      fill(
        rows,
        empty(
          "No rules yet",
          "A rule is an expert that you write. It works at once, with no training.",
        ),
      );
  }
  const list = region(async () => {
    [book, sources] = await Promise.all([get("rules"), cardSources(period.days)]);
    draw();
    return rows;
  });
  const tools = [query, period, h("button.primary", { onclick: () => edit(null) }, "New rule")];
  return panel({ title: "Rules", note: "A change reaches the next card", tools }, list);
}

function expertList(service, parameters) {
  const view = { ...BY_EXPOSURE };
  const period = periodPicker(parameters, () => list.reload());
  const name = ({ figures: { source } }) => twoLines(sourceName(source), sourceMeaning(source));
  const columns = [{ title: "Expert", main: true, show: name }, ...MEASURES, EXPERT_RATE];
  const list = region(async () => {
    const experts = [...(await cardSources(period.days)).values()].filter(
      (each) => each.kind === "expert",
    );
    if (!experts.length)
      return empty(
        "No cards in this period",
        "Experts are measured on the cards that your app shows.",
      );
    return table(
      columns,
      experts.map((figures) => ({ figures })),
      { view },
    );
  });
  return panel(
    {
      title: "Experts",
      note: "An entry counts for the expert that gave its reason",
      tools: period,
    },
    list,
  );
}
