// The service's HTTP API, called as any client calls it.

const KEY = "maylike.key";

export const session = {
  get key() {
    return sessionStorage.getItem(KEY);
  },
  start: (key) => sessionStorage.setItem(KEY, key),
  end: () => sessionStorage.removeItem(KEY),
};

export class ApiError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export async function request(method, path, body, key = session.key) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, and the service reads the key's as UTF-8.
  if (key)
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  let response;
  try {
    response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new ApiError("unreachable", "The service does not answer. Check that it is running.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401 && key === session.key) dispatchEvent(new Event("keyrefused"));
  throw new ApiError(error?.code, error?.message ?? `The service answered ${response.status}.`);
}

const json = async (...call) => (await request(...call)).json();

export const get = (path, query) =>
  json("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => json("POST", path, body);
export const put = (path, body) => json("PUT", path, body);
export const remove = (path) => json("DELETE", path);

/** A template tag that escapes its values: path`rules/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
