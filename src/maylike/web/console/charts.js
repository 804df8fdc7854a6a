// Chart.js in the theme's colours. A chart lives for as long as its element is on the page.

import { h } from "./dom.js";

const SCHEME = matchMedia("(prefers-color-scheme: dark)");
const SERIES = ["accent", "second", "third", "fourth", "good", "bad", "muted", "text"];

class ChartBox extends HTMLElement {
  #chart;
  #draw = () => {
    const { defaults } = Chart;
    defaults.animation = false;
    defaults.maintainAspectRatio = false;
    defaults.color = colour("muted");
    defaults.borderColor = colour("line");
    defaults.font.family = getComputedStyle(this).fontFamily;
    this.#chart?.destroy();
    this.#chart = new Chart(this.firstChild, this.describe());
  };

  connectedCallback() {
    this.#draw();
    SCHEME.addEventListener("change", this.#draw);
  }

  disconnectedCallback() {
    this.#chart.destroy();
    this.#chart = undefined;
    SCHEME.removeEventListener("change", this.#draw);
  }
}
customElements.define("chart-box", ChartBox);

const chart = (label, describe, style) =>
  h("chart-box", { describe, style }, h("canvas", { role: "img", "aria-label": label }));

/** A canvas cannot read the theme's tokens, so an element resolves them. */
function colour(token, alpha = 1) {
  const probe = h("span", { style: { color: `var(--${token})` } });
  document.body.append(probe);
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${alpha})`;
}

const legend = (display) => ({
  display,
  position: "bottom",
  labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7, padding: 16 },
});
const axis = (more) => ({ border: { display: false }, grid: { drawTicks: false }, ...more });
const axisTitle = (text) => ({ display: Boolean(text), text });

/** Lines, or stacked bars. Each of `series` has a `label` and `data`. */
export function overSteps(
  label,
  steps,
  series,
  { type = "line", tick, value, across, zero = true },
) {
  const stacked = type === "bar";
  const dataset = (each, index) => ({
    ...each,
    borderColor: colour(SERIES[index]),
    backgroundColor: colour(SERIES[index], stacked ? 0.85 : 0.08),
    pointBackgroundColor: colour(SERIES[index]),
    borderWidth: stacked ? 0 : 2,
    borderRadius: 2,
    maxBarThickness: 28,
    pointRadius: ({ dataIndex: at }) => (isAlone(each.data, at) ? 3 : 0),
    cubicInterpolationMode: "monotone",
    fill: zero && series.length === 1,
  });
  const tooltip = { callbacks: { label: (at) => ` ${at.dataset.label}: ${value(at.raw)}` } };
  return chart(label, () => ({
    type,
    data: { labels: steps, datasets: series.map(dataset) },
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: { legend: legend(series.length > 1), tooltip },
      scales: {
        x: {
          stacked,
          grid: { display: false },
          title: axisTitle(across),
          ticks: { maxTicksLimit: 6, maxRotation: 0, autoSkipPadding: 16 },
        },
        y: axis({
          stacked,
          beginAtZero: zero,
          ticks: { maxTicksLimit: 5, padding: 8, callback: tick },
        }),
      },
    },
  }));
}

const isAlone = (data, at) => (data[at - 1] ?? data[at + 1] ?? null) === null;

/** Each of `groups` has a `label`, a `tone`, a `radius`, and `data` of `{ x, y, title, item }`. */
export function scatter(label, groups, { across, up, pick }) {
  const dataset = (group, order) => ({
    ...group,
    order,
    backgroundColor: colour(group.tone, group.tone === "muted" ? 0.25 : 0.85),
    borderColor: colour("panel"),
    pointRadius: group.radius,
    pointHoverRadius: group.radius + 2,
  });
  const scale = (text) =>
    axis({
      grace: "5%",
      title: axisTitle(text),
      ticks: { display: Boolean(text), maxTicksLimit: 7, padding: 6 },
    });
  const tooltip = {
    filter: (at) => at.raw.title,
    callbacks: { label: (at) => ` ${at.raw.title}` },
  };
  const onClick = (_, [at]) => {
    const item = at && groups[at.datasetIndex].data[at.index].item;
    // Later, since picking removes this chart while it is still handling the click.
    if (item) setTimeout(() => pick(item));
  };
  const describe = () => ({
    type: "scatter",
    data: { datasets: groups.map(dataset) },
    options: {
      onClick,
      plugins: { legend: legend(true), tooltip },
      scales: { x: scale(across), y: scale(up) },
    },
  });
  return chart(label, describe, { height: "300px" });
}

/** A bar from `low` to `high` and a dot at `value`, for each of `rows`, about a line at zero. */
export function intervals(label, rows, { tick, value }) {
  const words = ({ dataIndex }) => {
    const row = rows[dataIndex];
    return ` ${value(row.value)} (${value(row.low)} to ${value(row.high)})`;
  };
  const describe = () => {
    const lines = [colour("line"), colour("muted")];
    const dots = {
      type: "line",
      showLine: false,
      data: rows.map((row) => row.value),
      pointRadius: 6,
      borderColor: colour("panel"),
      pointBackgroundColor: rows.map((row) => colour(row.tone)),
    };
    const bars = {
      data: rows.map((row) => [row.low, row.high]),
      barThickness: 8,
      borderRadius: 4,
      borderSkipped: false,
      backgroundColor: rows.map((row) => colour(row.tone, 0.35)),
    };
    return {
      type: "bar",
      data: { labels: rows.map((row) => row.label), datasets: [dots, bars] },
      options: {
        indexAxis: "y",
        plugins: { legend: legend(false), tooltip: { callbacks: { label: words } } },
        scales: {
          x: axis({
            grace: "2%",
            ticks: { callback: tick, maxTicksLimit: 7, maxRotation: 0 },
            grid: { color: (at) => lines[Number(at.tick?.value === 0)] },
          }),
          y: axis({ grid: { display: false } }),
        },
      },
    };
  };
  return chart(label, describe, { height: `${Math.max(60 + 44 * rows.length, 200)}px` });
}
