// Draws each canvas from the data that charts.py put in its data-chart attribute.
"use strict";

function colour(token) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${token})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const [accent, second, grey, ink] = ["accent", "second", "edge", "text"].map(colour);
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
const rateAxis = { beginAtZero: true, ticks: { callback: percent, maxTicksLimit: 6 } };
const nameAxis = { grid: { display: false }, ticks: { autoSkip: false } };
const dateAxis = { grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 28 } };

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Chart.defaults.color = colour("muted");
Chart.defaults.borderColor = colour("line");
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
// Sharp on paper too.
Chart.defaults.devicePixelRatio = Math.max(2, devicePixelRatio);
Object.assign(Chart.defaults.plugins.legend, { position: "bottom", align: "start" });
Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 10, boxHeight: 10 });
Object.assign(Chart.defaults.datasets.bar, { maxBarThickness: 44, borderRadius: 2 });

const intervals = {
  id: "intervals",
  afterDatasetsDraw(chart) {
    const isAcross = chart.options.indexAxis === "y";
    const scale = chart.scales[isAcross ? "x" : "y"];
    const pen = chart.ctx;
    pen.save();
    pen.strokeStyle = ink;
    pen.beginPath();
    for (const { index, data: bars } of chart.getSortedVisibleDatasetMetas()) {
      const { lows, highs } = chart.data.datasets[index];
      bars.forEach((bar, place) => {
        const point = (value, aside) => {
          const along = scale.getPixelForValue(value);
          return isAcross ? [along, bar.y + aside] : [bar.x + aside, along];
        };
        pen.moveTo(...point(lows[place], 0));
        pen.lineTo(...point(highs[place], 0));
        for (const end of [lows[place], highs[place]]) {
          pen.moveTo(...point(end, -3));
          pen.lineTo(...point(end, 3));
        }
      });
    }
    pen.stroke();
    pen.restore();
  },
};

function withIntervals(data, indexAxis) {
  const highest = Math.max(...data.series.flatMap((series) => series.highs));
  const label = ({ dataset, dataIndex: at, raw }) =>
    `${dataset.label}: ${percent(raw)} (${percent(dataset.lows[at])} to ${percent(dataset.highs[at])})`;
  const rates = { ...rateAxis, suggestedMax: highest };
  return {
    type: "bar",
    plugins: [intervals],
    options: {
      indexAxis,
      scales: indexAxis === "y" ? { x: rates, y: nameAxis } : { x: nameAxis, y: rates },
      plugins: { tooltip: { callbacks: { label } } },
    },
  };
}

const KINDS = {
  ranking: (data) => withIntervals(data, "y"),
  rates: (data) => withIntervals(data, "x"),
  counts: (data) => ({
    type: "bar",
    options: {
      scales: {
        x: { ...(data.period ? dateAxis : nameAxis), stacked: true },
        y: { stacked: true, ticks: { precision: 0, maxTicksLimit: 5 } },
      },
    },
  }),
  losses: (data) => ({
    type: "line",
    options: {
      elements: { point: { radius: 0 }, line: { borderWidth: 2 } },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          type: "linear",
          max: data.labels.length,
          grid: { display: false },
          ticks: { precision: 0, maxTicksLimit: 7, includeBounds: false },
          title: { display: true, text: data.step },
        },
        y: { ticks: { maxTicksLimit: 5 } },
      },
    },
  }),
};

function draw(canvas) {
  const data = JSON.parse(canvas.dataset.chart);
  const datasets = data.series.map(({ name, values, lows, highs }, index) => {
    const own = [accent, second, grey][index];
    const fill = data.kind === "ranking" ? values.map((_, at) => (at ? grey : accent)) : own;
    return { label: name, data: values, lows, highs, backgroundColor: fill, borderColor: own };
  });
  const config = KINDS[data.kind](data);
  const legend = { display: datasets.length > 1 || data.kind === "losses" };
  config.options.plugins = { ...config.options.plugins, legend };
  if (data.kind === "ranking") {
    canvas.parentElement.style.minHeight = `${40 + 26 * data.labels.length}px`;
  }
  return new Chart(canvas, { ...config, data: { labels: data.labels, datasets } });
}

const charts = [...document.querySelectorAll("canvas[data-chart]")].map(draw);
matchMedia("print").addEventListener("change", () => charts.forEach((chart) => chart.resize()));
