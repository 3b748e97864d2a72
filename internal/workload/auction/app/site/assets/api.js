// Calls the API that /openapi.json describes.
import { session, setSession } from "./session.js";

export const PAGE_SIZE = 5;

async function call(path, request) {
  const asker = session();
  const headers = { ...request.headers, ...(asker && { Authorization: `Bearer ${asker.token}` }) };
  const response = await fetch(`/api/${path}`, { ...request, headers }).catch(() => {
    throw new Error("the site cannot be reached");
  });
  const reply = await response.json().catch(() => null); // a proxy's errors are not JSON
  if (response.ok && reply) return reply;
  if (response.status === 401 && asker && asker === session()) setSession(null, "Your session has ended. Log in again.");
  throw Object.assign(new Error(reply?.error ?? `the site gave no proper answer (status ${response.status})`), { status: response.status });
}

export const get = (path, signal) => call(path, { signal });

export function post(path, body) {
  if (body === undefined) return call(path, { method: "POST" });
  if (body instanceof Blob) return call(path, { method: "POST", body });
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

// Returns the entries of all of a list's pages.
export async function getAll(path) {
  const entries = [];
  for (let number = 0; ; number++) {
    const page = await get(`${path}?page=${number}`);
    entries.push(...page.entries);
    if ((number + 1) * PAGE_SIZE >= page.total) return entries;
  }
}
