// Logs in, lists the live auctions, follows one of them and bids in it.
"use strict";

const PAGE_SIZE = 5;
const STATES = { "open": "Open", "last-call": "Last call", "sold": "Sold" };

const byId = (id) => document.getElementById(id);
const money = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "USD" });

let session = null;   // the account and its token
let page = 0;         // of the list of auctions
let following = null; // aborts the poll of the auction on show
let standing = null;  // of that auction

async function api(method, path, { body, signal } = {}) {
  const headers = {};
  if (session) headers["Authorization"] = `Bearer ${session.token}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`/api/${path}`, { method, headers, signal, body: body && JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function say(text) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

// Runs an action on an event, and shows what goes wrong.
function on(element, type, action) {
  element.addEventListener(type, async (event) => {
    event.preventDefault();
    say("");
    try {
      await action(event.target);
    } catch (error) {
      if (error.name !== "AbortError") say(`Sorry: ${error.message}.`);
    }
  });
}

function showSession() {
  byId("welcome").hidden = Boolean(session);
  byId("account").hidden = byId("auctions").hidden = !session;
  byId("room").hidden = true;
}

async function showAuctions(number) {
  const list = await api("GET", `auctions?page=${number}`);
  const pages = Math.ceil(list.total / PAGE_SIZE);
  page = list.page;
  byId("auction-rows").replaceChildren(...list.entries.map(auctionRow));
  byId("page-number").textContent = `Page ${page + 1} of ${pages}`;
  byId("earlier").disabled = page === 0;
  byId("later").disabled = page + 1 >= pages;
}

function auctionRow(auction) {
  const row = byId("auction-row").content.firstElementChild.cloneNode(true);
  [auction.title, auction.category, auction.items].forEach((text, i) => { row.cells[i].textContent = text; });
  on(row.querySelector("button"), "click", () => follow(auction));
  return row;
}

function showLot(lot) {
  byId("lot-title").textContent = lot.title;
  byId("lot-picture").hidden = !lot.thumbnail;
  if (lot.thumbnail) byId("lot-picture").src = lot.thumbnail.url;
}

function showStanding() {
  byId("lot-price").textContent = money(standing.price);
  byId("lot-state").textContent = STATES[standing.state];
  byId("lot-state").dataset.state = standing.state;
  byId("lot-leader").textContent =
    !standing.leader ? "No bids yet." :
    standing.leader === session.account ? "Yours is the highest bid." :
    `Bidder ${standing.leader} has the highest bid.`;

  const amount = byId("offer").elements.amount;
  if (document.activeElement !== amount) amount.value = (Math.ceil(standing.price * 1.02) / 100).toFixed(2);
}

// Shows an auction's standings, one long poll after another, until it is left.
async function follow(auction) {
  following?.abort();
  following = new AbortController();
  const { signal } = following;

  await api("POST", `auctions/${auction.id}/attend`, { signal });
  byId("room-title").textContent = auction.title;
  for (let seq = 0, item = 0; ; { seq, item } = standing) {
    const news = await api("GET", `auctions/${auction.id}/bid?after=${seq}`, { signal });
    if (news.item !== item) showLot(await api("GET", `items/${news.item}`, { signal }));
    standing = news;
    showStanding();
    byId("room").hidden = false;
  }
}

on(byId("login"), "submit", async (form) => {
  session = await api("POST", "login", { body: Object.fromEntries(new FormData(form)) });
  form.reset();
  byId("account-name").textContent = (await api("GET", "me")).name;
  await showAuctions(0);
  showSession();
});

on(byId("logout"), "click", async () => {
  following?.abort();
  try {
    await api("POST", "logout");
  } finally {
    session = null;
    showSession();
  }
});

on(byId("offer"), "submit", async (form) => {
  const body = { item: standing.item, amount: Math.round(form.elements.amount.valueAsNumber * 100) };
  const outcome = await api("POST", `auctions/${standing.auction}/bids`, { body });
  if (outcome.result === "outbid") say("You were outbid.");
});

on(byId("earlier"), "click", () => showAuctions(page - 1));
on(byId("later"), "click", () => showAuctions(page + 1));
