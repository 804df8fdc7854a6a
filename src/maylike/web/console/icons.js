// Line icons on a grid of 24.

const PATHS = {
  overview: "M4 4v16h16M8 15l4-5 3 3 5-6",
  playground: "M6 3l13 8-6 2-2 6zM13 13l5 6",
  similar: "M9 6a6 6 0 100 12A6 6 0 009 6zM15 6a6 6 0 100 12 6 6 0 000-12z",
  rules: "M4 7h9m4 0h3M4 17h3m4 0h9M15 5a2 2 0 100 4 2 2 0 000-4zM9 15a2 2 0 100 4 2 2 0 000-4z",
  experiments: "M9 3h6M10 3v6l-5 9a2 2 0 002 3h10a2 2 0 002-3l-5-9V3M7 15h10",
  models: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  empty: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  error: "M12 4l9 16H3zM12 10v4m0 3v.01",
  close: "M6 6l12 12M18 6L6 18",
  open: "M9 6l6 6-6 6",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  const line = document.createElementNS(SVG, "path");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("aria-hidden", "true");
  picture.classList.add("icon");
  line.setAttribute("d", PATHS[name]);
  picture.append(line);
  return picture;
}
