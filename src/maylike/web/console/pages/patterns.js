// What the model has learned from the log: transitions, and each city's favourites.

import { get } from "../api.js";
import { debounced, h } from "../dom.js";
import { count, decimal, percent } from "../format.js";
import { field, select } from "../forms.js";
import { table } from "../table.js";
import { empty, panel, region } from "../widgets.js";

const TYPES = { item: "Items", group: "Groups", query: "Searches" };

const text = (title, name, main) => ({ title, main, broad: !main, show: (row) => row[name] });
const number = (title, name, words, hint) => ({
  title,
  hint,
  numeric: true,
  show: (row) => words(row[name]),
  sort: (row) => row[name],
});
const times = (ratio) => `${decimal(ratio)}×`;
const SHARE = number("Share", "share", percent);

const listed = (about, columns, rows) =>
  panel(
    about,
    rows.length
      ? table(columns, rows)
      : empty("Nothing to list", "Too few people in the log fit this."),
  );

export function transitions() {
  const oninput = debounced(() => tables.reload());
  const query = h("input", {
    type: "search",
    placeholder: "A place, a kind, a title or an id",
    maxLength: 300,
    oninput,
  });
  const tables = region(async () => {
    const steps = await get("transitions", { query: query.value });
    const lift = number("Lift", "lift", times, "Over the share among all people");
    return [
      listed(
        {
          title: "Journeys",
          note: "Of the people who did one thing, the share who soon wanted another",
        },
        [
          text("People who", "after", true),
          text("Went on to", "comes"),
          SHARE,
          lift,
          number("People", "users", count),
        ],
        steps.journeys,
      ),
      listed(
        { title: "Next items", note: "After the most popular items that match" },
        [text("After", "after", true), text("Comes", "comes"), SHARE],
        steps.next_items,
      ),
    ];
  });
  return [h(".panel", field("Starting from", query)), tables];
}

export function cities(service) {
  if (!service.cities.length)
    return h(".panel", empty("This model knows no cities", "Its log had no city column."));
  const onchange = () => tables.reload();
  const city = select(
    service.cities.map((name) => [name, name]),
    { onchange },
  );
  const type = select(
    Object.entries(TYPES).filter(([name]) => service.types.includes(name)),
    { onchange },
  );
  const columns = [
    text("Favourite", "title", true),
    SHARE,
    number(
      "Over the city",
      "over_city",
      times,
      "Their share, over the share among everyone in the city",
    ),
  ];
  const tables = region(async () => {
    const { residents, visitors } = await get("favourites", { city: city.value });
    const wanted = (row) => row.type === type.value;
    return h(
      ".columns",
      listed(
        { title: "Residents", note: `People in ${city.value} who live there` },
        columns,
        residents.filter(wanted),
      ),
      listed(
        { title: "Visitors", note: `People in ${city.value} who live elsewhere` },
        columns,
        visitors.filter(wanted),
      ),
    );
  });
  return [h(".panel.fields", field("City", city), field("Show", type)), tables];
}
