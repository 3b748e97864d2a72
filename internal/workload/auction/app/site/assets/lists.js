// Shows the API's lists, a page at a time.
import { PAGE_SIZE, get } from "./api.js";
import { h, note, problem } from "./dom.js";
import { money } from "./format.js";

export const thumbnail = (lot) =>
  lot.thumbnail ? h("img", { class: "thumbnail", src: lot.thumbnail.url, alt: "" }) : h("span", { class: "thumbnail", title: "No picture" });

export const title = (text, href) => h("h3", {}, h("a", { href }, text));
// A price that names its item keeps up with the bids, while the person follows that item's auction.
export const price = (cents, item = false) => h("span", { class: "price", "data-item": item }, money(cents));
export const row = (before, middle, after) => h("article", { class: "card row" }, before, h("div", {}, middle), after);
export const lotRow = (lot, ...remark) => row(thumbnail(lot), [title(lot.title, `#/items/${lot.id}`), note(...remark)], price(lot.price, lot.onSale && lot.id));

// Returns a list with its first page. rowOf takes an entry and its place in the whole list.
export async function pagedList(path, rowOf, whenEmpty) {
  const list = h("div", { class: "list" });

  async function show(number) {
    const page = await get(`${path}${path.includes("?") ? "&" : "?"}page=${number}`);
    const rows = await Promise.all(page.entries.map((entry, i) => rowOf(entry, number * PAGE_SIZE + i)));
    const pages = Math.ceil(page.total / PAGE_SIZE);
    list.replaceChildren(...rows);
    if (page.total === 0) list.append(h("p", { class: "empty" }, whenEmpty));
    if (pages > 1) {
      list.append(h("nav", { class: "pager spread", "aria-label": "Pages" },
        turner("Previous", number - 1, pages), note(`Page ${number + 1} of ${pages}`), turner("Next", number + 1, pages)));
    }
  }

  function turner(name, number, pages) {
    async function onclick() {
      list.querySelector(":scope > .problem")?.remove();
      await show(number).catch((error) => list.append(problem(error)));
      list.querySelector(`[name=${name}]`)?.focus();
    }
    return h("button", { class: "quiet", name, disabled: number < 0 || number >= pages, onclick }, name);
  }

  await show(0);
  return list;
}
