import { request, session } from "../api.js";
import { fill, h } from "../dom.js";
import { attempt, field, form } from "../forms.js";
import { callout } from "../widgets.js";

const REFUSALS = {
  unauthorized: "That is not this service's key.",
  forbidden:
    "That is the serving key, which only apps use. The console needs the full key, from MAYLIKE_API_KEY.",
};

export function signIn(brand, enter, message) {
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  const errors = h("div", message && callout("bad", message));
  const submit = attempt(async () => {
    fill(errors);
    const given = key.value.trim();
    await request("GET", "service", undefined, given).catch((error) => {
      throw new Error(REFUSALS[error.code] ?? error.message);
    });
    session.start(given);
    enter();
  }, errors);
  return h(
    "main.centred",
    form(
      "panel.sign-in.stack",
      submit,
      brand,
      h("h1", "Sign in to the console"),
      field("API key", key, "The value of MAYLIKE_API_KEY. It is kept until this tab closes."),
      errors,
      h("button.primary", "Sign in"),
    ),
  );
}
