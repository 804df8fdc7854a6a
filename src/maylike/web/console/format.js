// Numbers, times and names in words. The API's times are microseconds, and its days are in UTC.

export const NONE = "–";

const number = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (value === null || value === undefined ? NONE : formatter.format(value));
};
const digits = (count) => ({ minimumFractionDigits: count, maximumFractionDigits: count });

export const count = number({ maximumFractionDigits: 0 });
export const compact = number({ notation: "compact" });
export const decimal = number(digits(2));
export const precise = number(digits(3));
const share = number({ style: "percent", ...digits(1) });
export function percent(value) {
  if (value > 0 && value < 0.0005) return "<0.1%";
  return value < 1 && value >= 0.9995 ? ">99.9%" : share(value);
}
export const tickPercent = number({ style: "percent", maximumFractionDigits: 2 });
export const signed = number({ signDisplay: "exceptZero", ...digits(2) });
export const signedPercent = number({ style: "percent", signDisplay: "exceptZero", ...digits(1) });
export const milliseconds = (seconds) => `${(seconds * 1000).toFixed(1)} ms`;
export const kilometres = (km) =>
  km === null ? NONE : `${km < 100 ? km.toFixed(1) : count(km)} km`;
export const several = (size, noun) => `${count(size)} ${noun}${size === 1 ? "" : "s"}`;

const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };

export const day = (iso) => DAY.format(new Date(iso));
export const moment = (time) => MOMENT.format(time / 1000);

export function ago(time) {
  const seconds = (Date.now() - time / 1000) / 1000;
  const unit = Object.keys(UNITS).find((name) => seconds >= UNITS[name]);
  return unit ? RELATIVE.format(-Math.floor(seconds / UNITS[unit]), unit) : "just now";
}

/** A cell of the item table. */
export function cell(value) {
  if (value === undefined || value === null) return NONE;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return String(Number(value.toPrecision(7)));
  return Array.isArray(value) ? value.join(", ") : value;
}

export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export const SURFACES = {
  card: "Card",
  rerank: "Re-ranked lists",
  similar: "Similar items",
  intent: "Intent",
};
export const METRICS = {
  click_through: "Click-through",
  bounce: "Bounce",
  conversion: "Conversion",
};
