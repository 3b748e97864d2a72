// Keeps the logged-in account and its token. Each tab has its own, so two tabs can bid against each other.

let current = JSON.parse(sessionStorage.getItem("session"));
let listener = () => {};

export const session = () => current;

export function onSession(changed) {
  listener = changed;
}

// The reason is for a session that the person did not end.
export function setSession(next, reason = "") {
  current = next;
  if (next) sessionStorage.setItem("session", JSON.stringify(next));
  else sessionStorage.clear();
  listener(reason);
}
