// Edits one rule, as a form or as TOML. It can be saved once it has been previewed as it stands.

import { path, post, put, remove } from "../api.js";
import { debounced, fill, h } from "../dom.js";
import { count, percent } from "../format.js";
import { attempt, confirmed, dismiss, field, openDialog, segments, toast } from "../forms.js";
import { callout, facts } from "../widgets.js";
import { asToml, ruleForm, tidied } from "./rule-form.js";

const BLANK = { confidence: 0.1, target: { limit: 3 } };

/** With its revision in `book`, since the page's copy could undo what others have done since. */
export function rulePath(id, book) {
  const revision = Object.hasOwn(book.revisions, id) ? book.revisions[id] : "none";
  return path`rules/${id}?revision=${revision}`;
}

/** `original` is null for a new rule, and `book` has those in force. */
export function editRule(original, book, service, changed) {
  let draft = tidied(original ?? BLANK);
  let mode = "form";
  let previewed = null;
  let edits = 0;
  const toml = h("textarea.code", { rows: 18, spellcheck: false, oninput: edited });
  const editor = h(".stack");
  const outcome = h(
    ".stack",
    { "aria-live": "polite" },
    h("p.muted", "Preview the rule to try it on recent users' events."),
  );

  const validate = debounced(
    attempt(() => previewed ?? check(false), outcome),
    400,
  );
  function edited() {
    edits += 1;
    previewed = null;
    save.disabled = true;
    validate();
  }

  async function check(replay) {
    const turn = edits;
    const found = await post("rules/preview", {
      rule: mode === "form" ? tidied(draft) : toml.value,
      replay,
    });
    if (turn !== edits || (previewed && !replay)) return found;
    const problem = found.problem ?? idProblem(found.rule.id, original, book.rules);
    previewed = replay && !problem ? found.rule : null;
    save.disabled = !previewed;
    fill(outcome, problem ? callout("bad", problem) : verdict(found, replay));
    return found;
  }

  async function switchTo(chosen) {
    if (chosen === mode) return;
    if (chosen === "toml") {
      toml.value = asToml(tidied(draft));
    } else if (toml.value !== asToml(tidied(draft))) {
      modes.show(mode);
      // Text that is no rule has no form, and must not be lost.
      const { rule } = await check(false);
      if (!rule) return;
      draft = tidied(rule);
    }
    mode = chosen;
    modes.show(mode);
    draw();
  }

  function draw() {
    const columns = h(
      "p.footnote",
      `Filters can use: ${service.columns.join(", ")}.`,
      mode === "form" && " Rarer fields, such as when.context, are in the TOML.",
    );
    fill(
      editor,
      mode === "form"
        ? ruleForm(draft, Boolean(original), edited)
        : field("The rule, as in a file", toml),
      columns,
    );
  }

  async function finish(message) {
    dialog.close();
    toast(message);
    await changed();
  }
  const store = attempt(async () => {
    const rule = previewed;
    try {
      await put(rulePath(rule.id, book), rule);
    } catch (error) {
      // So that the rule can be opened again as it now stands.
      if (error.code === "conflict") await changed();
      throw error;
    }
    await finish(`${rule.id} is saved.`);
  }, outcome);
  const discard = () =>
    confirmed(
      {
        title: `Delete ${original.id}?`,
        consequence:
          "The rule cannot be brought back. To keep it for later, switch it off instead.",
        verb: "Delete the rule",
      },
      async () => {
        await remove(rulePath(original.id, book));
        await finish(`${original.id} is deleted.`);
      },
    );
  const preview = attempt(async () => {
    await check(true);
    outcome.scrollIntoView({ block: "nearest" });
  }, outcome);

  const modes = segments("Edit as", { form: "Form", toml: "TOML" }, mode, (chosen) =>
    attempt(() => switchTo(chosen), outcome)(),
  );
  const save = h("button.primary", { disabled: true, onclick: store }, "Save");
  draw();
  const dialog = openDialog(
    "wide",
    original ? `Edit ${original.id}` : "New rule",
    h(".body.editor", h(".stack", modes, editor), h("aside.stack", h("h3", "Preview"), outcome)),
    h(
      "footer",
      original && h("button.quiet.destructive", { onclick: discard }, "Delete"),
      h("button", { onclick: () => dismiss(dialog) }, "Cancel"),
      h("button", { onclick: preview }, "Preview"),
      save,
    ),
  );
  dialog.oncancel = (event) => {
    if (!edits) return;
    event.preventDefault();
    const question = {
      title: "Discard your changes?",
      consequence: "They have not been saved.",
      verb: "Discard",
    };
    confirmed(question, () => dialog.close());
  };
}

function idProblem(id, original, others) {
  if (original)
    return (
      id !== original.id &&
      `The id must stay “${original.id}”: its record of clicks is kept under it.`
    );
  return (
    others.some((rule) => rule.id === id) && `A rule with the id “${id}” exists. Choose another.`
  );
}

function verdict({ note, replayed }, replay) {
  if (note) return callout("warn", note);
  if (!replay) return callout("", "The rule is valid. Preview it, and then it can be saved.");
  return [
    replayed.requests_answered
      ? callout("good", "The rule is valid, and finds targets.")
      : callout("warn", "The rule is valid, but would have offered nothing to these users."),
    facts([
      ["Trigger rate", percent(replayed.trigger_rate)],
      ["Offers made", count(replayed.requests_answered)],
      ["Hit rate", percent(replayed.hit_rate)],
      replayed.sample && ["Sample", replayed.sample],
    ]),
    h(
      "p.footnote",
      `Replayed on ${count(replayed.events)} events of ${count(replayed.users)} recent users. `,
      "A hit is a target among the user's next five events.",
    ),
  ];
}
