// The view in which a person lists items, and sets up an auction of them.
import { getAll, post } from "./api.js";
import { field, h, note, onSubmit, problem } from "./dom.js";
import { follow } from "./following.js";
import { AMOUNT, centsIn } from "./format.js";
import { lotRow } from "./lists.js";
import { toJPEG } from "./picture.js";

const TITLE = { maxlength: 200, required: true };

function listingForm(listed) {
  const form = h("form", { id: "listing", class: "card fields" },
    h("h3", {}, "1. List an item"),
    field("Title", { name: "title", ...TITLE }),
    field("Description", { name: "description", rows: 3, maxlength: 8000 }, "textarea"),
    field("Opening price, in dollars", { name: "price", ...AMOUNT }),
    field("Picture, if you have one", { name: "picture", type: "file", accept: "image/*" }),
    h("button", {}, "List the item"), problem());

  return onSubmit(form, async ({ title, description, price, picture }) => {
    const jpeg = picture.files[0] && (await toJPEG(picture.files[0])); // first, so that a bad file lists nothing
    let lot = await post("items", { title: title.value, description: description.value, price: centsIn(price) });
    form.reset();
    try {
      if (jpeg) lot = await post(`items/${lot.id}/picture`, jpeg);
    } catch (error) {
      throw new Error(`the item is listed, but without its picture: ${error.message}`);
    } finally {
      listed(lot);
    }
  });
}

function auctionForm(choices) {
  const form = h("form", { id: "setup", class: "card fields" },
    h("h3", {}, "2. Set up an auction"),
    field("Title", { name: "title", ...TITLE }),
    field("Category", { name: "category", ...TITLE }),
    h("fieldset", {}, h("legend", {}, "Items, in order of sale"), choices),
    note("It opens at once, and ends with its last item."),
    h("button", {}, "Open the auction"), problem());

  return onSubmit(form, async ({ title, category }) => {
    const items = new FormData(form).getAll("lot").map(Number);
    if (items.length === 0) throw new Error("choose at least one item that you have listed");
    const auction = await post("auctions", { title: title.value, category: category.value, items });
    follow(auction);
    location.hash = `#/auctions/${auction.id}`;
  });
}

export async function sellView() {
  const choices = h("div");
  const setup = auctionForm(choices);
  const own = h("div", { id: "listed" });
  const none = h("p", { class: "empty" }, "You have listed nothing yet.");
  function add(lot) {
    none.remove();
    setup.querySelector(".problem").textContent = "";
    own.prepend(lotRow(lot, lot.auction ? h("a", { href: `#/auctions/${lot.auction}` }, `Auction ${lot.auction}`) : "In no auction yet"));
    if (!lot.auction) choices.append(h("label", {}, h("input", { type: "checkbox", name: "lot", value: lot.id, checked: true }), " ", lot.title));
  }
  own.append(none);
  (await getAll("me/items")).reverse().forEach(add);
  return [h("h2", {}, "Sell"), h("div", { class: "columns" }, listingForm(add), setup), h("h2", {}, "Your items"), own];
}
