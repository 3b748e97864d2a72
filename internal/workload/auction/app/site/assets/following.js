// Keeps the auctions that the person follows, across views and reloads.
import { byId, h } from "./dom.js";
import { Room } from "./room.js";
import { watch } from "./watch.js";

const followed = new Map(); // by the auction's id

function label(button) {
  button.textContent = followed.has(Number(button.dataset.follow)) ? "Following" : "Follow";
  button.className = followed.has(Number(button.dataset.follow)) ? "quiet" : "";
  return button;
}

function changed() {
  sessionStorage.setItem("following", JSON.stringify([...followed.values()].map(({ auction }) => auction)));
  document.querySelectorAll("[data-follow]").forEach(label);
}

function open(auction, attended) {
  const room = new Room(auction, () => leave(auction.id));
  const stop = new AbortController();
  followed.set(auction.id, { auction, room, stop });
  byId("rooms").append(room.element);
  watch(auction.id, room, { attended, signal: stop.signal });
  changed();
}

function leave(id) {
  const { room, stop } = followed.get(id);
  stop.abort();
  room.element.remove();
  followed.delete(id);
  changed();
}

export function follow(auction) {
  if (!followed.has(auction.id)) open(auction, false);
  followed.get(auction.id).room.element.scrollIntoView({ block: "nearest", inline: "start" });
}

export function resume() {
  for (const auction of JSON.parse(sessionStorage.getItem("following")) ?? []) open(auction, true);
}

export const leaveAll = () => [...followed.keys()].forEach(leave);
export const followButton = (auction) => label(h("button", { "data-follow": auction.id, onclick: () => follow(auction) }));
