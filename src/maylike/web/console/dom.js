// Builds elements. A string is always set as text, so users' text can never become markup.

/** `h("button.primary", { onclick }, "Save")`. Children may nest, and empty ones are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.append(...present(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.includes("-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

/** Replaces the children. Focus returns to the new element that has the same `data-key`. */
export function fill(element, ...children) {
  const hadFocus = element.contains(document.activeElement);
  const key = document.activeElement?.dataset.key;
  element.replaceChildren(...present(children));
  if (hadFocus && key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export function debounced(action, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
