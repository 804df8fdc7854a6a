// The choice of how many days a page's figures cover.

import { segments } from "../forms.js";
import { remember } from "../widgets.js";

const PERIODS = { 7: "7 days", 30: "30 days", 90: "90 days" };

export function periodPicker(parameters, changed) {
  const asked = parameters.get("days");
  const days = Object.hasOwn(PERIODS, asked) ? asked : "30";
  const picker = segments("Period", PERIODS, days, (chosen) => {
    picker.days = chosen;
    remember("days", chosen);
    changed();
  });
  picker.days = days;
  return picker;
}
