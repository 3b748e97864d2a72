// The views of one item, and of those that a search finds.
import { get } from "./api.js";
import { standingOf } from "./auctions.js";
import { h, note } from "./dom.js";
import { followButton } from "./following.js";
import { lotRow, pagedList, price } from "./lists.js";

export async function itemView(id) {
  const item = await get(`items/${id}`);
  const [auction, standing] = item.auction ? await Promise.all([get(`auctions/${item.auction}`), standingOf(item.auction)]) : [];
  const current = standing?.item === item.id;
  const picture = item.full ?? item.thumbnail;
  return [
    h("h2", {}, item.title),
    h("article", { class: "card item columns" },
      picture && h("div", {},
        h("img", { class: "picture", src: picture.url, alt: item.title }),
        h("div", { class: "previews" }, item.previews?.map(({ url }) => h("img", { src: url, alt: "Another view" })))),
      h("div", {},
        h("p", {}, price(current ? standing.price : item.price, item.id), current && standing.state !== "sold" && "On sale now"),
        auction ? note("In ", h("a", { href: `#/auctions/${auction.id}` }, auction.title)) : note("In no auction yet"),
        h("p", { class: "description" }, item.description),
        standing && followButton(auction))),
  ];
}

export async function searchView(words) {
  const rowOf = (lot) => lotRow(lot, h("a", { href: `#/auctions/${lot.auction}` }, `Auction ${lot.auction}`), " · opening price");
  return [
    h("h2", {}, `Items for “${words}”`),
    await pagedList(`search?q=${encodeURIComponent(words)}`, rowOf, "Nothing for sale has all those words in its title."),
  ];
}
