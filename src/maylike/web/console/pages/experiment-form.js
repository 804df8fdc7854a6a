// Starts an A/B test. docs/experiments.md explains each field.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { METRICS, SURFACES, percent } from "../format.js";
import { attempt, field, form, openDialog, select, toast } from "../forms.js";
import { icon } from "../icons.js";

const FEWEST_ARMS = 2;
const MOST_ARMS = 8;
const NAME = {
  required: true,
  maxLength: 64,
  pattern: String.raw`[\p{L}\p{N}_][\p{L}\p{N}_.\-]*`,
  title: "Letters, digits, _, . and -",
};
const WAYS = [{}, { static: true }, { rules: false }, { ranker: "history" }, { ranker: "pooled" }];

export function describeArm(arm) {
  const differences = [
    arm.model && `Model ${arm.model}`,
    arm.static && "Hot words, or the given order",
    arm.rules === false && "No rules",
    arm.without_rules?.length && `Without ${arm.without_rules.join(", ")}`,
    arm.ranker === "history" && "No learning from clicks",
    arm.ranker === "pooled" && "No ranker",
    arm.explore !== undefined && `Explores ${percent(arm.explore)}`,
  ];
  return differences.filter(Boolean).join(" · ") || "The live model";
}

export async function newExperiment(started) {
  const [models, { rules }] = await Promise.all([get("models"), get("rules")]);
  const ways = [
    ...WAYS,
    ...models.versions
      .filter((each) => each.name !== models.live)
      .map((each) => ({ model: each.name })),
    ...rules.filter((rule) => rule.enabled).map((rule) => ({ without_rules: [rule.id] })),
  ];
  const { intent, ...surfaces } = SURFACES;
  const name = h("input", { ...NAME, autofocus: true });
  const surface = select(surfaces);
  const metric = select(METRICS);
  const users = h("input", { type: "number", required: true, min: 100, max: 1e10, value: 20_000 });
  const arms = h(".arms");
  const errors = h("div");
  const add = h(
    "button.small",
    { type: "button", onclick: () => addArm("", 0).focus() },
    "Add an arm",
  );

  function limitArms() {
    add.disabled = arms.children.length >= MOST_ARMS;
    for (const button of arms.querySelectorAll("button"))
      button.disabled = arms.children.length <= FEWEST_ARMS;
  }
  function addArm(label, way) {
    const armName = h("input", { ...NAME, value: label });
    const answers = select(
      ways.map((each, index) => [index, describeArm(each)]),
      { value: way },
    );
    const share = h("input", {
      type: "number",
      required: true,
      min: 0.001,
      max: 1000,
      step: "any",
      value: 1,
    });
    const drop = () => {
      row.remove();
      limitArms();
      add.focus();
    };
    const row = h(
      ".arm",
      field("Arm", armName),
      field("Answers with", answers),
      field("Share", share),
      h(
        "button.quiet",
        { type: "button", "aria-label": "Remove this arm", onclick: drop },
        icon("close"),
      ),
    );
    row.read = () => ({ name: armName.value, share: share.valueAsNumber, ...ways[answers.value] });
    arms.append(row);
    limitArms();
    return armName;
  }
  addArm("control", 1);
  addArm("model", 0);

  const start = attempt(async () => {
    const experiment = await post("experiments", {
      name: name.value,
      surface: surface.value,
      metric: metric.value,
      planned_users: users.valueAsNumber,
      arms: [...arms.children].map((row) => row.read()),
    });
    dialog.close();
    toast(`${experiment.name} is running.`);
    started(experiment.name);
  }, errors);
  const about = h(
    ".pairs",
    field("Name", name, "A name is used once"),
    field("Surface", surface, "Each runs one test at a time"),
    field("Judged by", metric),
    field("Planned users", users, "In all arms together"),
  );
  const armFields = h(
    "fieldset.stack",
    h("legend", "Arms, with the control first"),
    arms,
    h("div", add),
  );
  const dialog = openDialog(
    "",
    "New experiment",
    form(
      "contents",
      start,
      h(".body.stack", about, armFields, errors),
      h(
        "footer",
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button.primary", "Start the experiment"),
      ),
    ),
  );
}
