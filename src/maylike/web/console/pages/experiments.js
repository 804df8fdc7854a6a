import { get, path, post } from "../api.js";
import { intervals, overSteps } from "../charts.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { attempt, confirmed, toast } from "../forms.js";
import { table } from "../table.js";
import {
  badge,
  callout,
  empty,
  heading,
  meter,
  panel,
  region,
  remember,
  twoLines,
} from "../widgets.js";
import { describeArm, newExperiment } from "./experiment-form.js";

const { METRICS, SURFACES, count, percent, signedPercent } = format;
const DAYS = 30;
const FINDINGS = {
  too_early: ["Too early", ""],
  better: ["Better", "good"],
  worse: ["Worse", "bad"],
  no_difference: ["No clear difference", ""],
  mismatch: ["Faulty split", "warn"],
};

export function experiments(service, parameters) {
  let chosen = parameters.get("name");
  const choose = (name) => {
    chosen = name;
    remember("name", name);
  };
  const started = (name) => {
    choose(name);
    content.reload();
  };
  const startButton = () =>
    h("button.primary", { onclick: attempt(() => newExperiment(started)) }, "New experiment");

  const content = region(async () => {
    const stats = await get("stats/brief", { days: DAYS });
    if (!stats.experiments.length) {
      return h(
        ".panel",
        empty(
          "No experiments yet",
          "An A/B test splits your users between arms, and says which does better.",
        ),
      );
    }
    const element = h(".stack");
    function draw() {
      const current =
        stats.experiments.find((each) => each.experiment.name === chosen) ?? stats.experiments[0];
      const pick = (name) => {
        choose(name);
        draw();
      };
      fill(
        element,
        list(stats.experiments, current, pick),
        detail(current, stats.days, content.reload),
      );
    }
    draw();
    return element;
  });
  return [
    heading(
      "Experiments",
      "A/B tests, with intervals that hold however often you look.",
      startButton(),
    ),
    content,
  ];
}

function list(results, current, pick) {
  const name = ({ experiment: { name, arms } }) =>
    twoLines(
      h("button.link", { "data-key": name, onclick: () => pick(name) }, name),
      `${arms
        .slice(1)
        .map((arm) => arm.name)
        .join(", ")} against ${arms[0].name}`,
    );
  const columns = [
    { title: "Experiment", main: true, show: name },
    {
      title: "Status",
      show: ({ experiment }) =>
        experiment.stopped ? badge("Stopped") : badge("Running", "accent"),
    },
    { title: "Surface", show: ({ experiment }) => SURFACES[experiment.surface] },
    { title: "Started", show: ({ experiment }) => format.ago(experiment.started) },
    { title: "Users", numeric: true, show: (result) => count(result.users) },
    { title: "Finding", numeric: true, show: (result) => badge(...FINDINGS[result.finding]) },
  ];
  return h(".panel", table(columns, results, { isCurrent: (result) => result === current }));
}

function detail(result, days, changed) {
  const { experiment } = result;
  const stop = () =>
    confirmed(
      {
        title: `Stop ${experiment.name}?`,
        consequence:
          "Everyone goes back to the live model. The figures are kept, but the test cannot be resumed.",
        verb: "Stop the experiment",
      },
      async () => {
        await post(path`experiments/${experiment.name}/stop`);
        toast(`${experiment.name} is stopped.`);
        await changed();
      },
    );
  // A day's conversion has only the bookings that followed a click, which favours some arms.
  const charted = experiment.metric === "conversion" ? "click_through" : experiment.metric;
  const span = `${format.moment(experiment.started)} to ${experiment.stopped ? format.moment(experiment.stopped) : "now"}`;
  return [
    panel(
      {
        title: experiment.name,
        note: `Judged by ${METRICS[experiment.metric].toLowerCase()}, from ${span}`,
        tools: !experiment.stopped && h("button.destructive", { onclick: stop }, "Stop"),
      },
      h(
        ".stack",
        callout(`verdict.${FINDINGS[result.finding][1]}`, result.verdict),
        h(
          ".progress",
          meter(result.users / experiment.planned_users),
          `${count(result.users)} users, of ${count(experiment.planned_users)} planned`,
        ),
        arms(result),
        h(
          "p.footnote",
          "Conversion here counts all of a user's bookings since their first card. ",
          "The overview counts only those that followed a click.",
        ),
      ),
    ),
    h(
      ".columns",
      panel(
        { title: "Lift", note: `Over ${experiment.arms[0].name}, with 95% intervals` },
        lifts(result),
      ),
      panel(
        { title: `${METRICS[charted]} by day`, note: `In the last ${DAYS} days` },
        daily(experiment, charted, days),
      ),
    ),
  ];
}

function arms({ experiment, arms: rows }) {
  const name = (row) => {
    const place = rows.indexOf(row);
    return twoLines(
      [row.arm, place === 0 && [" ", badge("Control")]],
      describeArm(experiment.arms[place]),
    );
  };
  const lift = (row) => {
    const effect = row.effects[experiment.metric];
    if (!effect?.lift) return effect ? FINDINGS[effect.finding][0] : format.NONE;
    const { value, low, high } = effect.lift;
    return twoLines(
      h("strong", signedPercent(value)),
      `${signedPercent(low)} to ${signedPercent(high)}`,
    );
  };
  const columns = [
    { title: "Arm", main: true, show: name },
    { title: "Users", numeric: true, show: (row) => count(row.users) },
    ...Object.entries(METRICS).map(([metric, title]) => ({
      title,
      numeric: true,
      show: (row) => percent(row[metric]),
    })),
    {
      title: `Lift in ${METRICS[experiment.metric].toLowerCase()}`,
      numeric: true,
      broad: true,
      show: lift,
    },
  ];
  return table(columns, rows);
}

function lifts({ arms: [, ...others] }) {
  const rows = others.flatMap(({ arm, effects }) =>
    Object.keys(METRICS)
      .filter((metric) => effects[metric]?.lift)
      .map((metric) => ({
        ...effects[metric].lift,
        label: others.length > 1 ? [METRICS[metric], arm] : METRICS[metric],
        tone: FINDINGS[effects[metric].finding][1] || "muted",
      })),
  );
  if (!rows.length)
    return empty("No interval yet", "Each arm needs about 100 users, and 25 with each outcome.");
  return intervals("Lift with its interval", rows, {
    tick: format.tickPercent,
    value: signedPercent,
  });
}

function daily({ name, arms: planned }, metric, days) {
  const own = (day) => day.arms.filter((each) => each.experiment === name);
  const active = days.filter((day) => own(day).length);
  if (!active.length)
    return empty("No days to show", "A day's figures appear a minute after its first cards.");
  const series = planned.map((arm) => ({
    label: arm.name,
    data: active.map((day) => own(day).find((each) => each.arm === arm.name)?.[metric] ?? null),
  }));
  const steps = active.map((each) => format.day(each.day));
  return overSteps(`${METRICS[metric]} by day and arm`, steps, series, {
    tick: format.tickPercent,
    value: percent,
  });
}
