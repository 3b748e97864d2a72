// The view of the person's profile and histories.
import { get } from "./api.js";
import { h, note } from "./dom.js";
import { moment } from "./format.js";
import { lotRow, pagedList, price, row, title } from "./lists.js";

const HISTORIES = {
  bids: {
    name: "Bids",
    whenEmpty: "You have made no bids.",
    rowOf: (bid) => row(null, [title(bid.title, `#/items/${bid.item}`), note(moment(bid.at))], price(bid.amount)),
  },
  attendances: {
    name: "Auctions attended",
    whenEmpty: "You have attended no auctions.",
    rowOf: (stay) => row(null, [
      title(stay.title, `#/auctions/${stay.auction}`),
      note(stay.left ? `${moment(stay.joined)} to ${moment(stay.left)}` : `Since ${moment(stay.joined)}`),
    ]),
  },
  purchases: { name: "Purchases", whenEmpty: "You have bought nothing.", rowOf: (lot) => lotRow(lot) },
};

export async function accountView(shown = "bids") {
  const { rowOf, whenEmpty } = HISTORIES[shown];
  const [profile, list] = await Promise.all([get("me"), pagedList(`me/${shown}`, rowOf, whenEmpty)]);
  const tab = ([key, { name }]) => h("a", { href: `#/account/${key}`, "aria-current": key === shown && "page" }, name);
  return [
    h("h2", {}, "Your account"),
    h("section", { class: "card profile" },
      h("h3", {}, profile.name), h("p", {}, profile.address), note(`You log in as ${profile.login}. Others see you as paddle ${profile.account}.`)),
    h("nav", { class: "tabs", "aria-label": "Histories" }, Object.entries(HISTORIES).map(tab)),
    list,
  ];
}
