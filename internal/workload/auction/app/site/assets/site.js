// Shows the login form, or the view that the address names.
import { accountView } from "./account.js";
import { post } from "./api.js";
import { auctionView, auctionsView } from "./auctions.js";
import { byId, h, onSubmit, problem } from "./dom.js";
import { leaveAll, resume } from "./following.js";
import { itemView, searchView } from "./items.js";
import { sellView } from "./sell.js";
import { onSession, session, setSession } from "./session.js";

// Each view takes what its pattern captures, and returns its elements.
const VIEWS = [
  [/^(?:#\/?)?$/, auctionsView],
  [/^#\/auctions\/(\d+)$/, auctionView],
  [/^#\/items\/(\d+)$/, itemView],
  [/^#\/search\/(.+)$/, searchView],
  [/^#\/sell$/, sellView],
  [/^#\/account(?:\/(bids|attendances|purchases))?$/, accountView],
];

async function render(address) {
  for (const [pattern, view] of VIEWS) {
    const match = pattern.exec(address);
    if (match) return view(match[1] && decodeURIComponent(match[1]));
  }
  throw new Error("there is nothing at this address");
}

let latest = 0; // a slow view must not replace one that was asked for later

async function showView() {
  const turn = ++latest;
  const retry = h("button", { class: "quiet", onclick: showView }, "Try again");
  const content = session() ? await render(location.hash).catch((error) => [problem(error), retry]) : [];
  if (turn !== latest) return false;
  byId("view").replaceChildren(...content);
  for (const link of byId("menu").querySelectorAll("a")) {
    link.ariaCurrent = link.hash.split("/")[1] === (location.hash.split("/")[1] ?? "") ? "page" : null;
  }
  return true;
}

function showSession() {
  byId("welcome").hidden = Boolean(session());
  for (const id of ["menu", "search", "saleroom"]) byId(id).hidden = !session();
  if (session()) resume();
  else leaveAll();
  showView();
}

onSubmit(byId("login"), async ({ login, password }) => {
  setSession(await post("login", { login: login.value.trim(), password: password.value }));
  byId("login").reset();
});

onSubmit(byId("search"), ({ q }) => {
  if (q.value.trim()) location.hash = `#/search/${encodeURIComponent(q.value.trim())}`;
});

byId("logout").addEventListener("click", async () => {
  await post("logout").catch(() => {}); // forgetting the token logs out, whatever the server says
  history.replaceState(null, "", "/");
  byId("search").reset();
  setSession(null);
});

onSession((reason) => {
  byId("login").querySelector(".problem").textContent = reason;
  showSession();
});

addEventListener("hashchange", async () => {
  if (!(await showView())) return;
  byId("view").focus({ preventScroll: true });
  byId("view").scrollIntoView({ block: "nearest" });
});

showSession();
