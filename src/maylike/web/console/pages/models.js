import { get, path, post } from "../api.js";
import { overSteps } from "../charts.js";
import { h } from "../dom.js";
import { NONE, ago, count, decimal, moment, precise, sentence } from "../format.js";
import { confirmed, toast } from "../forms.js";
import { table } from "../table.js";
import {
  badge,
  callout,
  empty,
  facts,
  figure,
  heading,
  panel,
  region,
  twoLines,
} from "../widgets.js";

const POLL_MILLISECONDS = 2000;

export function models(service) {
  let chosen = null;
  let lineage = null;
  let timer;

  const change = (question, call, outcome) =>
    confirmed(question, async () => {
      toast(outcome(await call()));
      Object.assign(service, await get("service"));
      await versions.reload();
    });
  const isLive = ({ live }) => `Model ${live} is live.`;
  const retrain = () =>
    change(
      {
        title: "Retrain now?",
        consequence:
          "A new model learns from the store while this one goes on serving. It goes live only if it passes validation.",
        verb: "Start retraining",
        tone: "primary",
      },
      () => post("models/retrain"),
      () => "Retraining has been asked for.",
    );
  const rollBack = () =>
    change(
      {
        title: `Roll back to ${lineage.previous}?`,
        consequence: "It answers everyone from the next request. Items and rules stay as they are.",
        verb: "Roll back",
      },
      () => post("models/rollback"),
      isLive,
    );
  const promote = ({ name, verdict }) => {
    const force = Boolean(verdict && !verdict.passed);
    const question = {
      title: `Promote ${name}?`,
      consequence: `${verdict?.reason ?? ""} It would answer everyone from the next request.`,
      verb: force ? "Promote without a pass" : "Promote",
      tone: force ? "danger" : "primary",
    };
    change(question, () => post("models/promote", { model: name, force }), isLive);
  };
  const choose = (name) => {
    chosen = name;
    versions.reload();
  };

  const back = h("button", { disabled: true, onclick: rollBack }, "Roll back");
  const again = h("button.primary", { onclick: retrain }, "Retrain");
  const versions = region(async () => {
    lineage = await get("models");
    const { retraining } = lineage;
    const isRetraining = retraining.requested || Boolean(retraining.holder);
    const current = lineage.versions.find((each) => each.name === chosen)?.name ?? lineage.live;
    const training = await get(path`models/${current}/training`).catch((error) => error);
    back.disabled = !lineage.previous;
    again.disabled = isRetraining;
    clearTimeout(timer);
    if (isRetraining) timer = setTimeout(awaitRetraining, POLL_MILLISECONDS);
    return [
      isRetraining && callout("accent", "Retraining is under way. The live model goes on serving."),
      !isRetraining &&
        retraining.outcome &&
        callout("", `Last retraining, ${ago(retraining.finished)}. ${retraining.outcome}`),
      h(
        ".panel",
        table(columns(lineage, choose, promote), lineage.versions, {
          isCurrent: (each) => each.name === current,
        }),
      ),
      training instanceof Error ? callout("bad", training.message) : study(current, training),
    ];
  });
  async function awaitRetraining() {
    if (!versions.isConnected) return;
    const retraining = await get("models").then(
      (found) => found.retraining,
      () => ({}),
    );
    if (retraining.requested || retraining.holder)
      timer = setTimeout(awaitRetraining, POLL_MILLISECONDS);
    else versions.reload();
  }
  return [heading("Models", "The versions that this service can serve.", back, again), versions];
}

function columns({ live, previous }, choose, promote) {
  const name = ({ name }) => [
    h("button.link.code", { "data-key": name, onclick: () => choose(name) }, name),
    " ",
    name === live ? badge("Live", "good") : name === previous && badge("Previous"),
  ];
  const validation = ({ verdict }) => {
    if (!verdict || verdict.candidate === null) return badge("Not validated");
    return verdict.passed ? badge("Passed", "good") : badge("Failed", "bad");
  };
  const accuracy = ({ verdict }) =>
    typeof verdict?.candidate === "number"
      ? twoLines(
          precise(verdict.candidate),
          `against ${precise(verdict.live)}, on ${count(verdict.requests)} requests`,
        )
      : NONE;
  const promoter = (version) =>
    version.name !== live &&
    h(
      "button.small",
      { "aria-label": `Promote ${version.name}`, onclick: () => promote(version) },
      "Promote",
    );
  return [
    { title: "Version", main: true, show: name },
    {
      title: "Added",
      broad: true,
      show: (version) => twoLines(moment(version.added), sentence(version.origin)),
    },
    { title: "Validation", show: validation },
    {
      title: "NDCG@10",
      broad: true,
      hint: "On held-out events, against the model that was then live",
      numeric: true,
      show: accuracy,
    },
    { title: "Actions", unlabelled: true, numeric: true, show: promoter },
  ];
}

function study(name, { events, users, items, lines, curves }) {
  const sizes = Object.entries({ Events: events, Users: users, Items: items });
  return [
    panel(
      { title: `Model ${name}`, note: "What its latest training or update read" },
      h(
        ".figures",
        sizes.map(([label, size]) => figure(label, count(size))),
      ),
    ),
    curves.length
      ? h(".columns", curves.map(curve))
      : h(".panel", empty("No loss curves", "The log was too small to hold any of it out.")),
    panel(
      { title: "Training summary" },
      facts(lines.map(([label, text], at) => [label !== lines[at - 1]?.[0] && label, text])),
    ),
  ];
}

function curve({ name, step, training, validation }) {
  // Validation comes first, so that it has the same colour in every chart.
  const series = Object.entries({ Validation: validation, Training: training })
    .map(([label, data]) => ({ label, data }))
    .filter(({ data }) => data.length);
  const steps = series.at(-1).data.map((_, index) => index + 1);
  const note = `${series.map((each) => each.label).join(" and ")} loss`;
  return panel(
    { title: name, note: sentence(note.toLowerCase()) },
    overSteps(`${name}: loss`, steps, series, {
      tick: decimal,
      value: precise,
      across: sentence(step),
      zero: false,
    }),
  );
}
