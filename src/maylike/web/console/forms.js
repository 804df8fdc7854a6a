// Labelled controls, dialogs, and actions that tell how they went.

import { fill, h, newId } from "./dom.js";
import { icon } from "./icons.js";
import { callout } from "./widgets.js";

const TOAST_MILLISECONDS = 6000;

export function field(label, control, hint) {
  control.id = newId();
  const help = hint && h("small", { id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return h(".field", h("label", { htmlFor: control.id }, label), control, help);
}

/** `choices` maps each value to its words, as an object or as pairs. */
export function select(choices, attributes = {}) {
  const pairs = Array.isArray(choices) ? choices : Object.entries(choices);
  return h(
    "select",
    attributes,
    pairs.map(([value, words]) => h("option", { value }, words)),
  );
}

export function suggestions(input, values) {
  const list = h(
    "datalist",
    { id: newId() },
    values.map((value) => h("option", { value })),
  );
  input.setAttribute("list", list.id);
  return list;
}

export function form(classes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form.${classes}`, { onsubmit }, children);
}

/** Buttons of which one is chosen. */
export function segments(label, choices, chosen, choose) {
  const group = h(".segments", { role: "group", "aria-label": label });
  group.show = (current) => {
    const button = ([value, words]) =>
      h("button", {
        type: "button",
        textContent: words,
        "aria-pressed": value === current,
        "data-key": value,
        onclick: () => {
          group.show(value);
          choose(value);
        },
      });
    fill(group, Object.entries(choices).map(button));
  };
  group.show(chosen);
  return group;
}

export function toast(message, tone = "") {
  const element = h(`.toast.${tone}`, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** A handler that runs once at a time. A failure is shown in `errors`, or else as a toast. */
export function attempt(action, errors) {
  let isRunning = false;
  return async (event) => {
    if (isRunning) return;
    const button = event?.currentTarget;
    isRunning = true;
    button?.classList.add("working");
    try {
      await action();
    } catch (error) {
      if (errors) fill(errors, callout("bad", error.message));
      else toast(error.message, "bad");
    } finally {
      isRunning = false;
      button?.classList.remove("working");
    }
  };
}

export function openDialog(classes, title, ...children) {
  const close = { "aria-label": "Close", onclick: () => dismiss(dialog) };
  const dialog = h(
    `dialog.${classes}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    h("header", h("h2", title), h("button.quiet", close, icon("close"))),
    children,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Closes as Escape does, so that the dialog's `oncancel` may object. */
export function dismiss(dialog) {
  if (dialog.dispatchEvent(new Event("cancel", { cancelable: true }))) dialog.close();
}

/** Asks first, and stays open to say why if the action fails. */
export function confirmed({ title, consequence, verb, tone = "danger" }, action) {
  const errors = h("div");
  const proceed = attempt(async () => {
    await action();
    dialog.close();
  }, errors);
  const dialog = openDialog(
    "narrow",
    title,
    h(".body.stack", h("p", consequence), errors),
    h(
      "footer",
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h(`button.${tone}`, { onclick: proceed }, verb),
    ),
  );
}
