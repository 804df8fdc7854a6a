import { get } from "../api.js";
import { overSteps } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { select } from "../forms.js";
import { table } from "../table.js";
import { badge, empty, facts, figure, heading, link, panel, region } from "../widgets.js";
import { periodPicker } from "./period.js";

const { count, percent } = format;
const BASES = {
  click_through: (sums) => `${count(sums.clicked_cards)} of ${count(sums.cards)} answers clicked`,
  bounce: (sums) => `${count(sums.bounces)} of ${count(sums.visits)} visits went no further`,
  conversion: (sums) =>
    `${count(sums.bookings)} bookings after a click, ${count(sums.users)} daily users`,
};

export function overview(service, parameters) {
  const { intent, ...clickable } = format.SURFACES;
  const surface = select(clickable, { "aria-label": "Surface", onchange: () => figures.reload() });
  const period = periodPicker(parameters, () => figures.reload());
  const figures = region(async () => {
    const stats = await get("stats/brief", { days: period.days });
    const series = answersByDay(stats);
    return series.length ? [rates(stats, surface.value), volume(stats, series)] : noAnswers();
  });
  return [
    heading("Overview", "How people respond to what they are shown.", surface, period),
    figures,
    h(
      ".columns.wide-first",
      panel(
        { title: "Latency", note: "Calls from apps since the service started" },
        region(latency),
      ),
      panel({ title: "Model in use", tools: link("models", {}, "All models") }, region(modelInUse)),
    ),
  ];
}

const noAnswers = () =>
  h(
    ".panel",
    empty(
      "No answers in this period",
      "Figures appear a minute after your app first calls /v1/recommend.",
      link("playground", {}, "Try the playground meanwhile"),
    ),
  );

const onSurface = (period, surface) => period.surfaces.find((each) => each.surface === surface);
const dayNames = (stats) => stats.days.map((each) => format.day(each.day));

function rates(stats, surface) {
  const sums = onSurface(stats.period, surface);
  if (!sums)
    return h(
      ".panel",
      empty("Nothing on this surface", "Your app has not asked for it in this period."),
    );
  const rate = ([metric, label]) => {
    const data = stats.days.map((day) => onSurface(day, surface)?.[metric] ?? null);
    return h(
      "section.panel",
      { "aria-label": label },
      figure(label, percent(sums[metric]), BASES[metric](sums)),
      overSteps(`${label} by day`, dayNames(stats), [{ label, data }], {
        tick: format.tickPercent,
        value: percent,
      }),
    );
  };
  return h(".columns.thirds", Object.entries(format.METRICS).map(rate));
}

function answersByDay({ days }) {
  const answers = (day, surface) =>
    (surface === "intent" ? day.intent?.predictions : onSurface(day, surface)?.returned) ?? 0;
  return Object.entries(format.SURFACES)
    .map(([surface, label]) => ({ label, data: days.map((day) => answers(day, surface)) }))
    .filter(({ data }) => data.some(Boolean));
}

function volume(stats, series) {
  const total = series.flatMap(({ data }) => data).reduce((sum, each) => sum + each);
  return panel(
    {
      title: "Traffic",
      note: `${count(total)} answers, by day in UTC. Counted ${format.ago(stats.as_of)}.`,
    },
    overSteps("Answers by day", dayNames(stats), series, {
      type: "bar",
      tick: format.compact,
      value: count,
    }),
  );
}

async function latency() {
  const { routes } = await get("traffic");
  if (!routes.length) return empty("No calls yet", "The console's own calls are not counted.");
  const time = (title, name) => ({
    title,
    numeric: true,
    show: (row) => format.milliseconds(row[name]),
  });
  const columns = [
    { title: "Endpoint", main: true, show: (row) => h("code", row.route.replace("POST ", "")) },
    { title: "Calls", numeric: true, show: (row) => count(row.requests) },
    { title: "Failed", numeric: true, show: (row) => count(row.failed) },
    time("Median", "median"),
    time("95%", "p95"),
    time("99%", "p99"),
  ];
  return table(columns, routes);
}

async function modelInUse() {
  const [models, { experiments }] = await Promise.all([get("models"), get("experiments")]);
  const live = models.versions.find((version) => version.name === models.live);
  const running = experiments.filter((each) => !each.stopped);
  return facts([
    ["Version", [h("code", live.name), " ", badge("Live", "good")]],
    ["Added", format.moment(live.added)],
    ["Validation", live.verdict?.reason ?? "None: the service was started with it"],
    [
      "Testing",
      running.length
        ? running.map(({ name }) => h("div", link("experiments", { name }, name)))
        : "Nothing",
    ],
  ]);
}
