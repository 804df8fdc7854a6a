import { get, post, request } from "../api.js";
import { scatter } from "../charts.js";
import { debounced, fill, h } from "../dom.js";
import { cell, count, decimal, kilometres, sentence } from "../format.js";
import { attempt, field, form, select } from "../forms.js";
import { table } from "../table.js";
import { empty, heading, panel, region, remember, twoLines } from "../widgets.js";

const MATCHES = 8;
const MOST_COMPARED = 4;
const KM_A_DEGREE = 111.2;
const SIZES = [10, 20, 50, 100].map((size) => [size, size]);
const LEADING = ["kind", "market", "price"];

export function similar(service, parameters) {
  const title = heading(
    "Similar listings",
    "The listings that people treat as alternatives to one another.",
  );
  if (!service.has_vectors) {
    return [
      title,
      h(".panel", empty("This model has no item vectors", "Its summary, under Models, says why.")),
    ];
  }
  let item = parameters.get("item");
  const query = h("input", {
    type: "search",
    placeholder: "Title or id",
    maxLength: 300,
    oninput: debounced(() => matches.reload()),
  });
  const where = h("input", {
    placeholder: service.columns.includes("price") ? "Such as price < 300" : "",
    maxLength: 2000,
    spellcheck: false,
  });
  const km = h("input", {
    type: "number",
    min: 0.01,
    max: 50_000,
    step: "any",
    placeholder: "Any",
  });
  const size = select(SIZES, { value: 10, onchange: () => detail.reload() });

  function choose(chosen) {
    item = chosen;
    remember("item", item);
    for (const button of matches.querySelectorAll("[aria-pressed]"))
      button.ariaPressed = String(button.value === item);
    detail.reload();
  }

  const matches = region(async () => {
    const found = await get("items", { query: query.value, k: MATCHES });
    if (!found.items.length) return h("p.muted", "No title or id has those words.");
    const match = (each) =>
      h(
        "button.choice",
        { value: each.item, "aria-pressed": each.item === item, onclick: () => choose(each.item) },
        twoLines(each.title, [each.item, each.attributes.market].filter(Boolean).join(" · ")),
      );
    const rest =
      found.matches > MATCHES &&
      h("p.footnote", `The most popular of ${count(found.matches)} listings.`);
    return [h(".choices", found.items.map(match)), rest];
  });
  const detail = region(async () => {
    if (item === null)
      return h(
        ".panel",
        empty("Choose a listing", "Its neighbours, their places and their attributes appear here."),
      );
    const ask = {
      item,
      k: Number(size.value),
      where: where.value,
      within_km: km.valueAsNumber || null,
    };
    return neighbourhood(await post("neighbours", ask), ask, choose);
  });
  const filters = form(
    "fields.filters",
    () => detail.reload(),
    field("Filter the neighbours", where),
    service.columns.includes("lat") && field("Within km", km),
    field("How many", size),
    h("button", "Apply"),
  );
  return [
    title,
    h(
      "section.panel.stack",
      { "aria-label": "Search" },
      field("Find a listing", query),
      matches,
      filters,
    ),
    detail,
  ];
}

function neighbourhood({ source, neighbours, surroundings }, ask, choose) {
  if (!neighbours.length)
    return h(".panel", empty("No listing passes", "Loosen the filter, or widen the distance."));
  const compared = new Set(neighbours.slice(0, 2));
  const comparison = h("div");
  const list = h("div");
  const view = {};
  const toggle = (row) => {
    if (!compared.delete(row)) compared.add(row);
    draw();
  };
  const tick = (row) =>
    h("input", {
      type: "checkbox",
      checked: compared.has(row),
      disabled: compared.size >= MOST_COMPARED && !compared.has(row),
      "aria-label": `Compare ${row.title}`,
      "data-key": row.item,
      onchange: () => toggle(row),
    });
  const attribute = (name) => ({
    title: sentence(name),
    numeric: name === "price",
    show: (row) => cell(row.attributes[name]),
  });
  const columns = [
    {
      title: "Listing",
      main: true,
      show: (row) =>
        twoLines(h("button.link", { onclick: () => choose(row.item) }, row.title), row.item),
    },
    ...LEADING.filter((name) => name in source.attributes).map(attribute),
    isPlaced(source) && {
      title: "Distance",
      numeric: true,
      show: (row) => kilometres(row.km),
      sort: (row) => row.km,
    },
    {
      title: "Likeness",
      hint: "The cosine of their vectors, plus up to 1 for being viewed together",
      numeric: true,
      show: (row) => decimal(row.score),
      sort: (row) => row.score,
    },
    { title: "Compare", numeric: true, show: tick },
  ].filter(Boolean);
  function draw() {
    fill(list, table(columns, neighbours, { view }));
    fill(comparison, sideBySide(source, [...compared]));
  }
  draw();

  const download = h("button", { onclick: attempt(() => exportCsv(ask)) }, "Export CSV");
  return [
    h(
      ".columns",
      panel(
        { title: "By location", note: "Kilometres from the chosen listing" },
        byLocation(source, neighbours, choose),
      ),
      panel(
        { title: "In the embedding", note: "Its neighbourhood, flattened to two dimensions" },
        inEmbedding(source, neighbours, surroundings, choose),
      ),
    ),
    panel({ title: `Like ${source.title}`, note: "The most alike first", tools: download }, list),
    panel(
      { title: "Side by side", note: "Values that differ from the chosen listing's are marked" },
      comparison,
    ),
  ];
}

const isPlaced = ({ attributes }) => "lat" in attributes && "lon" in attributes;

const dots = (source, data) => [
  { label: "Chosen", tone: "second", radius: 8, data: [{ x: 0, y: 0, title: source.title }] },
  { label: "Similar", tone: "accent", radius: 6, data },
];

function byLocation(source, neighbours, pick) {
  if (!isPlaced(source)) return empty("No location", "This listing has no lat and lon.");
  const { lat, lon } = source.attributes;
  const dot = ({ attributes, title, item }) => ({
    // The short way round, across the date line.
    x: (((attributes.lon - lon + 540) % 360) - 180) * KM_A_DEGREE * Math.cos((lat * Math.PI) / 180),
    y: (attributes.lat - lat) * KM_A_DEGREE,
    title,
    item,
  });
  const groups = dots(source, neighbours.filter(isPlaced).map(dot));
  return scatter("Neighbours by location", groups, { across: "km east", up: "km north", pick });
}

function inEmbedding(source, neighbours, surroundings, pick) {
  const groups = [
    ...dots(
      source,
      neighbours.map(({ point: [x, y], title, item }) => ({ x, y, title, item })),
    ),
    {
      label: "Others nearby",
      tone: "muted",
      radius: 3.5,
      data: surroundings.map(([x, y]) => ({ x, y })),
    },
  ];
  return scatter("Neighbours in the embedding", groups, { pick });
}

function sideBySide(source, others) {
  const listings = [source, ...others];
  const names = new Set(listings.flatMap((each) => Object.keys(each.attributes)));
  for (const name of ["lat", "lon"]) names.delete(name);
  const value = (listing, name) => {
    const text = cell(listing.attributes[name]);
    return h("td", text === cell(source.attributes[name]) ? text : h("mark", text));
  };
  const row = (name) =>
    h(
      "tr",
      h("th", { scope: "row" }, sentence(name)),
      listings.map((each) => value(each, name)),
    );
  const header = (each) =>
    h("th", { scope: "col" }, twoLines(each.title, each === source ? "Chosen" : each.item));
  return h(
    ".comparison",
    { tabIndex: 0, role: "group", "aria-label": "Attributes" },
    h("table", h("thead", h("tr", h("td"), listings.map(header))), h("tbody", [...names].map(row))),
  );
}

async function exportCsv(ask) {
  const response = await request("POST", "neighbours.csv", ask);
  const [, download] = response.headers.get("Content-Disposition").split('"');
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download }).click();
  URL.revokeObjectURL(href);
}
