// A table that sorts, shows long lists a part at a time, and becomes cards on a narrow screen.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

const PART = 50;

/**
 * A column has a `title` and a `show(row)`, and may be `numeric` and have a `sort(row)`.
 * In a card, the `main` column is the heading, and a `broad` one gets twice the room.
 * `view` holds the order and the length, so that they outlast the table if the caller keeps it.
 */
export function table(columns, rows, { view = {}, isCurrent = () => false } = {}) {
  const element = h(".table");
  view.length ??= PART;

  const sortBy = (column) => {
    view.descending = view.title === column.title ? !view.descending : Boolean(column.numeric);
    view.title = column.title;
    draw();
  };
  const header = (column) => {
    const order = view.descending ? "descending" : "ascending";
    const sorter = { "data-key": `sort ${column.title}`, onclick: () => sortBy(column) };
    return h(
      `th.${column.numeric ? "numeric" : ""}`,
      { scope: "col", title: column.hint, "aria-sort": view.title === column.title ? order : null },
      column.sort
        ? h("button", sorter, column.title)
        : h(column.unlabelled ? "span.unseen" : "span", column.title),
    );
  };
  const cell = (row, column) =>
    h(
      `td.${column.numeric ? "numeric" : ""}.${column.main ? "main" : ""}.${column.broad ? "broad" : ""}`,
      { "data-label": column.main || column.unlabelled ? null : column.title },
      column.show(row),
    );
  const line = (row) =>
    h(
      isCurrent(row) ? "tr.current" : "tr",
      columns.map((column) => cell(row, column)),
    );
  const showMore = () => {
    view.length += 4 * PART;
    draw();
  };

  function draw() {
    const shown = sorted(
      rows,
      columns.find((column) => column.title === view.title),
      view,
    );
    const rest = rows.length - view.length;
    fill(
      element,
      h("table", h("thead", h("tr", columns.map(header))), h("tbody", shown.map(line))),
      rest > 0 && h("button.more", { onclick: showMore }, `Show more (${count(rest)} left)`),
    );
  }
  draw();
  return element;
}

function sorted(rows, column, { descending, length }) {
  if (!column?.sort) return rows.slice(0, length);
  const compare = (one, other) =>
    column.numeric ? (one ?? -1) - (other ?? -1) : one.localeCompare(other);
  const sign = descending ? -1 : 1;
  return rows.toSorted((a, b) => sign * compare(column.sort(a), column.sort(b))).slice(0, length);
}
