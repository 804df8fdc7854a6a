// The frame around the pages: signing in, navigation, and the page that the address names.

import { get, session } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { experiments } from "./pages/experiments.js";
import { models } from "./pages/models.js";
import { overview } from "./pages/overview.js";
import { playground } from "./pages/playground.js";
import { rules } from "./pages/rules.js";
import { signIn } from "./pages/sign-in.js";
import { similar } from "./pages/similar.js";
import { badge, empty, failure, link } from "./widgets.js";

const PAGES = new Map([
  ["overview", { title: "Overview", render: overview }],
  ["playground", { title: "Playground", render: playground }],
  ["similar", { title: "Similar", rest: " listings", render: similar }],
  ["rules", { title: "Rules", rest: " and experts", render: rules }],
  ["experiments", { title: "Experiments", render: experiments }],
  ["models", { title: "Models", render: models }],
]);
const needsKey = document.documentElement.dataset.needsKey === "true";
const app = document.getElementById("app");

async function start() {
  if (needsKey && !session.key) return askForKey();
  fill(
    app,
    h(
      ".centred",
      { "aria-busy": true },
      h(".skeleton", { role: "status", "aria-label": "Loading" }),
    ),
  );
  try {
    frame(await get("service"));
  } catch (error) {
    if (error.code !== "unauthorized") fill(app, h(".centred", failure(error, start)));
  }
}

function askForKey(message) {
  session.end();
  onhashchange = null;
  closeDialogs();
  document.title = "Sign in · maylike";
  fill(app, signIn(brand(), start, message));
  app.querySelector("input").focus();
}

function frame(service) {
  const main = h("main");
  const links = [...PAGES].map(([name, { title, rest }]) =>
    h(
      "a",
      { href: `#/${name}`, "data-page": name },
      icon(name),
      h("span", title, h("span.rest", rest)),
    ),
  );
  const focusPage = () => main.querySelector("h1")?.focus();
  const showPage = () => {
    const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
    const page = PAGES.get(name || "overview");
    for (const each of links)
      each.ariaCurrent = PAGES.get(each.dataset.page) === page ? "page" : null;
    document.title = `${page ? page.title + (page.rest ?? "") : "Not found"} · maylike`;
    closeDialogs();
    fill(main, page ? page.render(service, new URLSearchParams(query)) : notFound());
  };
  fill(
    app,
    h("button.skip", { onclick: focusPage }, "Skip to the page"),
    h(
      "aside.side",
      brand(),
      h("nav", { "aria-label": "Pages" }, links),
      service.needs_key && h("button.quiet", { onclick: () => askForKey() }, "Sign out"),
    ),
    h(".page", service.simulated && simulatedNotice(), main),
  );
  showPage();
  onhashchange = () => {
    showPage();
    scrollTo(0, 0);
    focusPage();
  };
}

const brand = () => h(".brand", h("img", { src: "web/console/icon.svg", alt: "" }), "maylike");

const simulatedNotice = () =>
  h(
    ".notice",
    { role: "note" },
    badge("Simulated", "warn"),
    "No person, listing or figure here is real.",
  );

const notFound = () =>
  empty(
    "There is no such page",
    "The address may be mistyped.",
    link("overview", {}, "Go to the overview"),
  );

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

addEventListener("keyrefused", () => askForKey("The service has stopped accepting your key."));
start();
