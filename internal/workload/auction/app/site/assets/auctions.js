// The views of the live auctions, and of one auction's items.
import { get } from "./api.js";
import { h, note } from "./dom.js";
import { followButton } from "./following.js";
import { count } from "./format.js";
import { lotRow, pagedList, row, thumbnail, title } from "./lists.js";

const summary = (auction) => note(`${auction.category} · ${count(auction.items, "item")}`);

// Returns null for an auction of the past, which has no standing.
export const standingOf = (auction) =>
  get(`auctions/${auction}/bid`).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });

async function auctionRow(auction) {
  const [lot, standing] = await Promise.all([get(`auctions/${auction.id}/item`), get(`auctions/${auction.id}/bid`)]);
  const now = standing.state === "sold" ? "Ended" : `Now: ${lot.title}`;
  return row(thumbnail(lot), [title(auction.title, `#/auctions/${auction.id}`), summary(auction), note(now)], followButton(auction));
}

export async function auctionsView() {
  return [h("h2", {}, "Live auctions"), await pagedList("auctions", auctionRow, "No auction is live.")];
}

export async function auctionView(id) {
  const [auction, standing] = await Promise.all([get(`auctions/${id}`), standingOf(id)]);
  function rowOf(lot, place) {
    const onSale = lot.id === standing?.item && standing.state !== "sold";
    return lotRow(onSale ? { ...lot, onSale, price: standing.price } : lot, `Item ${place + 1}`, onSale && " · on sale now");
  }
  return [
    h("div", { class: "spread" }, h("h2", {}, auction.title), standing ? followButton(auction) : note("Ended")),
    summary(auction),
    await pagedList(`auctions/${id}/items`, rowOf, "It has no items."),
  ];
}
