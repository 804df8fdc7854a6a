// A rule's fields as a form and as TOML. docs/rules.md explains each.

import { h } from "../dom.js";
import { field, select } from "../forms.js";

const parts = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);
// What is no number is sent as it was typed, so that the service can say so.
const numberOr = (text) =>
  text.trim() && Number.isFinite(Number(text)) ? Number(text) : text.trim();

const TEXT = { read: (text) => text };
const FILTER = { ...TEXT, wide: true, code: true };
const NUMBER = { read: numberOr };
const WORDS = { read: (text) => (parts(text).length === 1 ? parts(text)[0] : parts(text)) };
const NUMBERS = { read: (text) => parts(text).map(numberOr) };
const DATE = { ...TEXT, type: "date" };
const oneOf = (choices) => ({
  choices,
  read: (text) => ({ true: true, false: false })[text] ?? text,
});

const SECTIONS = {
  "The rule": [
    ["id", "Id", TEXT, "Letters, digits, - and _"],
    ["confidence", "Confidence", NUMBER, "The chance of being wanted, up to 1"],
    [
      "reason",
      "Reason shown",
      { ...TEXT, wide: true },
      "{market} stands for the triggering item's market",
    ],
    ["starts", "First day", DATE],
    ["ends", "Last day", DATE],
  ],
  Recommend: [
    ["target.item", "Targets where", FILTER, "Such as kind = 'hotel'"],
    ["target.type", "Type", oneOf({ "": "Items", group: "Groups", query: "Searches" })],
    ["target.limit", "How many", NUMBER],
    ["target.same", "Same as the trigger's", WORDS, "Columns, such as market"],
    ["target.within_km", "Within km of the trigger", NUMBER],
    [
      "target.market",
      "In",
      oneOf({
        "": "Any market",
        origin: "The trigger's origin",
        city: "The user's city",
        home: "The user's home",
      }),
    ],
    [
      "target.price",
      "Price",
      oneOf({ "": "Any", lower: "Below the trigger's", higher: "Above the trigger's" }),
    ],
  ],
  "After the user did this": [
    ["trigger.action", "Action", WORDS, "Such as book, or search, click"],
    ["trigger.within_days", "Within days", NUMBER, "Leave all these empty for no trigger"],
    ["trigger.item", "On items where", FILTER, "Such as kind = 'flight' and price < 500"],
    ["trigger.at_least", "At least this many times", { ...NUMBER, wide: true }],
    ["trigger.days_to_start", "Days until the trip starts", NUMBERS, "A range, such as 0, 60"],
    ["trigger.days_to_end", "Days until the trip ends", NUMBERS, "Negative once it is over"],
    ["trigger.not_yet.action", "And has not yet done", WORDS],
    ["trigger.not_yet.item", "That, on items where", { ...FILTER, wide: false }],
  ],
  "Only when": [
    [
      "when.resident",
      "The user is",
      oneOf({ "": "Anywhere", true: "In their home city", false: "Away from home" }),
    ],
    ["when.hours", "Local hours", NUMBERS, "A range, such as 21, 3"],
    ["when.weekdays", "Weekdays", WORDS, "Such as fri, sat"],
    ["when.months", "Months", NUMBERS, "Such as 12, 1"],
  ],
};
const UNSAID = {
  enabled: true,
  optional: false,
  "trigger.at_least": 1,
  "trigger.not_yet.same_market": true,
  "target.type": "item",
};
// Where an empty value means something other than leaving the field out.
const SAID = /^(target$|trigger\.not_yet\.action$|when\.context\.)/;

/** Writes into `draft`, whose other fields stay as they are. */
export function ruleForm(draft, isSaved, edited) {
  function control([path, label, kind, hint]) {
    const keys = path.split(".");
    const last = keys.pop();
    const oninput = () => {
      const table = keys.reduce((part, key) => (part[key] ??= {}), draft);
      table[last] = kind.read(input.value);
      if (isEmpty(table[last])) delete table[last];
      edited();
    };
    const value = [keys.reduce((part, key) => part?.[key], draft)?.[last] ?? ""].flat().join(", ");
    const input = kind.choices
      ? select(kind.choices, { value, oninput })
      : h(kind.code ? "input.code" : "input", {
          type: kind.type,
          value,
          oninput,
          spellcheck: false,
          readOnly: isSaved && path === "id",
        });
    const element = field(label, input, hint);
    element.classList.toggle("whole", Boolean(kind.wide));
    return element;
  }
  return Object.entries(SECTIONS).map(([title, fields]) =>
    h("fieldset", h("legend", title), h(".pairs", fields.map(control))),
  );
}

const isTable = (value) => value?.constructor === Object;
const isEmpty = (value) =>
  value === null || value.length === 0 || (isTable(value) && !Object.keys(value).length);

/** A copy without what goes without saying. */
export function tidied(rule, prefix = "") {
  const pairs = Object.entries(rule).map(([key, value]) => [
    key,
    isTable(value) ? tidied(value, `${prefix}${key}.`) : value,
  ]);
  const isSaid = ([key, value]) =>
    SAID.test(prefix + key) || !(isEmpty(value) || UNSAID[prefix + key] === value);
  return Object.fromEntries(pairs.filter(isSaid));
}

export const asToml = (rule) => ["[[rule]]", ...lines(rule, ""), ""].join("\n");

function lines(table, prefix) {
  return Object.entries(table).flatMap(([key, value]) => {
    const name = prefix + (/^[\w-]+$/.test(key) ? key : JSON.stringify(key));
    return isTable(value) && !isEmpty(value)
      ? lines(value, `${name}.`)
      : `${name} = ${literal(value)}`;
  });
}

// JSON's strings, numbers and booleans are also TOML's.
const literal = (value) =>
  Array.isArray(value) ? `[${value.map(literal).join(", ")}]` : JSON.stringify(value);
