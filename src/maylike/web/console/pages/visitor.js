// The playground's visitor: who and where they are, and what they have done. It lives in the page.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, sentence, several } from "../format.js";
import { attempt, field, form, openDialog, suggestions } from "../forms.js";
import { table } from "../table.js";
import { empty, panel, region, twoLines } from "../widgets.js";

const DAY = 86_400_000;
const TRIP_IN_DAYS = 7;
const NIGHTS = 2;
const STORED_EVENTS = 200;
const LISTED_EVENTS = 8;
const DEVICES = ["ios", "android", "desktop"];

const isoDate = (time) => new Date(time).toISOString().slice(0, 10);

export class Visitor {
  #user = null;
  #stored = [];
  #played = [];
  #titles = new Map();
  #changed;
  #inputs;
  #who = h(".who");
  #events = h("div");

  constructor(service, changed) {
    this.#changed = changed;
    const input = (more) =>
      h("input", { onchange: changed, autocomplete: "off", maxLength: 100, ...more });
    const [city, home, device] = [1, 2, 3].map(() => input({ placeholder: "Unknown" }));
    const starts = h("input", { type: "date", value: isoDate(Date.now() + TRIP_IN_DAYS * DAY) });
    this.#inputs = { city, home, device, starts };
    this.controls = h(
      "section.panel.fields",
      { "aria-label": "Visitor" },
      this.#who,
      field("City", city),
      field("Home", home),
      field("Device", device),
      field("Trip starts", starts),
      suggestions(city, service.cities),
      suggestions(home, service.cities),
      suggestions(device, DEVICES),
    );
    this.timeline = panel({ title: "History" }, this.#events);
    this.#draw();
  }

  request() {
    return {
      user: this.#user,
      history: [...this.#stored, ...this.#played],
      context: this.#context(),
    };
  }

  /** `shown` is the list that the item was in, if it was in one. */
  act(action, { item, title }, shown) {
    this.#titles.set(item, title);
    this.#add({ action, item, shown, ...(action === "book" && this.#trip()) });
  }

  /** As an app would, it names the kind and the market if all the results have the same. */
  search(query, results) {
    const event = {
      action: "search",
      query,
      shown: results.map((each) => each.item),
      ...this.#trip(),
    };
    for (const name of ["kind", "market"]) {
      const values = new Set(results.map((each) => each.attributes[name]));
      if (values.size === 1) [event[name]] = values;
    }
    this.#add(event);
  }

  #context() {
    const pairs = ["city", "home", "device"].map((name) => [name, this.#inputs[name].value.trim()]);
    return Object.fromEntries(pairs.filter(([, value]) => value));
  }

  #trip() {
    const starts = this.#inputs.starts.valueAsNumber;
    return starts ? { starts: isoDate(starts), ends: isoDate(starts + NIGHTS * DAY) } : {};
  }

  #add(event) {
    const user = this.#user ?? undefined;
    this.#played.push({ ...event, ...this.#context(), user, time: new Date().toISOString() });
    this.#update();
  }

  #update() {
    this.#draw();
    this.#changed();
  }

  async #become(user) {
    const profile = user && (await get(path`users/${user}`, { limit: STORED_EVENTS }));
    if (profile && !profile.events.length) throw new Error(`The store has no events of “${user}”.`);
    this.#stored = profile?.events ?? [];
    this.#user = user;
    this.#played = [];
    for (const name of ["city", "home", "device"]) {
      this.#inputs[name].value = this.#stored.findLast((event) => event[name])?.[name] ?? "";
    }
    const items = new Set(
      this.#stored
        .slice(-LISTED_EVENTS)
        .map((event) => event.item)
        .filter(Boolean),
    );
    await Promise.all([...items].map((item) => this.#learnTitle(item)));
    this.#update();
  }

  async #learnTitle(item) {
    const [first] = (await get("items", { query: item, k: 1 })).items;
    if (first?.item === item) this.#titles.set(item, first.title);
  }

  #pick() {
    const errors = h("div");
    const choose = (user) =>
      attempt(async () => {
        await this.#become(user());
        dialog.close();
      }, errors);
    const id = h("input", {
      required: true,
      autofocus: true,
      "aria-label": "User id",
      placeholder: "User id",
    });
    const columns = [
      {
        title: "Recent user",
        main: true,
        show: (row) => h("button.link", { onclick: choose(() => row.user) }, row.user),
      },
      { title: "City", show: (row) => row.city ?? "Unknown" },
      {
        title: "Latest event",
        broad: true,
        show: (row) => `${sentence(row.action)}, ${ago(row.time)}`,
      },
    ];
    const recent = region(async () => {
      const { users } = await get("users");
      return users.length
        ? table(columns, users)
        : empty("No users yet", "The store has no events.");
    });
    const byId = form(
      "row",
      choose(() => id.value.trim()),
      id,
      h("button", "Open"),
    );
    const dialog = openDialog("", "Pick a user", h(".body.stack", byId, errors, recent));
  }

  #draw() {
    const history = [...this.#stored, ...this.#played];
    const undo = () => {
      this.#played.pop();
      this.#update();
    };
    fill(
      this.#who,
      twoLines(h("strong", this.#user ?? "New visitor"), several(history.length, "event")),
      h("button", { "data-key": "pick", onclick: () => this.#pick() }, "Pick a user"),
      h("button", { "data-key": "reset", onclick: () => this.#become(null) }, "Start afresh"),
    );
    const line = (event) =>
      h(
        this.#played.includes(event) ? "li.played" : "li",
        twoLines(
          event.query
            ? `“${event.query}”`
            : (this.#titles.get(event.item) ?? event.item ?? event.market),
          `${sentence(event.action)}, ${ago(1000 * Date.parse(event.time))}`,
        ),
      );
    const earlier = history.length - LISTED_EVENTS;
    fill(
      this.#events,
      history.length
        ? h("ol.timeline", history.slice(-LISTED_EVENTS).reverse().map(line))
        : h("p.muted", "Nothing yet. Search, click or book."),
      earlier > 0 && h("p.footnote", `And ${several(earlier, "earlier event")}.`),
      this.#played.length > 0 &&
        h("button.small", { "data-key": "undo", onclick: undo }, "Undo the last step"),
    );
  }
}
