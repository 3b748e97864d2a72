// The card of one followed auction: the item on sale, its standing, and the form for a bid.
import { post } from "./api.js";
import { h, onSubmit, problem } from "./dom.js";
import { AMOUNT, centsIn, money, sentence } from "./format.js";
import { price, thumbnail, title } from "./lists.js";
import { session } from "./session.js";

const STATES = { "open": "Open", "last-call": "Last call", "sold": "Sold" };
const QUIET_MS = 30_000; // before last call, and again before the sale
const SUGGESTED_RAISE = 1.02;

export class Room {
  #standing = null;
  #hasLed = false; // on this item
  #typed = false; // the amount is the person's, and no suggestion may replace it

  #picture = h("span", { class: "thumbnail" });
  #facts = h("div", { "aria-live": "polite" }, "Joining…");
  #clock = h("div", { class: "clock" });
  #news = h("p", { class: "news", role: "status" });
  #trouble = problem();
  #refusal = problem();
  #amount = h("input", { name: "amount", "aria-label": "Your bid, in dollars", ...AMOUNT, oninput: () => (this.#typed = true) });
  #form = onSubmit(h("form", { hidden: true }, this.#amount, h("button", {}, "Bid"), this.#refusal), () => this.#bid());

  constructor(auction, leave) {
    this.element = h("article", { class: "card room", "data-auction": auction.id },
      h("header", { class: "spread note" },
        h("a", { href: `#/auctions/${auction.id}` }, auction.title),
        h("button", { class: "link", onclick: leave }, "Leave")),
      h("div", { class: "row" }, this.#picture, this.#facts),
      this.#clock, this.#form, this.#news, this.#trouble);
  }

  // The clock runs only for a standing that has just happened, since the API does not give the age of one.
  show(standing, lot, justNow) {
    this.#trouble.textContent = "";
    if (standing.seq === this.#standing?.seq) return;
    if (standing.item !== this.#standing?.item) this.#begin(lot);
    this.#standing = standing;
    this.#hasLed ||= standing.leader === session().account;

    const [place, words] = this.#leader();
    this.element.dataset.state = standing.state;
    this.#facts.replaceChildren(
      title(lot.title, `#/items/${lot.id}`),
      h("p", {}, price(standing.price), h("span", { class: "badge" }, this.#state())),
      h("p", { class: "leader note", "data-standing": place }, words));
    for (const elsewhere of document.querySelectorAll(`.price[data-item="${lot.id}"]`)) elsewhere.textContent = money(standing.price);
    this.#form.hidden = standing.state === "sold";
    this.#suggest();

    this.#clock.getAnimations().forEach((animation) => animation.cancel());
    if (standing.state === "sold") this.#news.textContent = this.#sale(lot);
    else if (justNow) this.#clock.animate({ transform: ["scaleX(1)", "scaleX(0)"] }, QUIET_MS);
  }

  showMissedSale(lot) {
    this.#news.textContent = `${lot.title} closed at ${money(lot.price)}. If you won it, it is among your purchases.`;
  }

  showEnd() {
    this.#news.append(" The auction has ended.");
  }

  showTrouble(text) {
    this.#trouble.textContent = sentence(text);
  }

  #begin(lot) {
    const picture = thumbnail(lot);
    this.#picture.replaceWith(picture);
    this.#picture = picture;
    this.#hasLed = this.#typed = false;
    this.#refusal.textContent = "";
  }

  #state() {
    const { state, leader } = this.#standing;
    return state === "sold" && !leader ? "Not sold" : STATES[state];
  }

  #leader() {
    const { state, leader } = this.#standing;
    if (!leader) return ["none", "No bids"];
    const verb = state === "sold" ? "won" : "leads";
    if (leader === session().account) return ["ahead", state === "sold" ? "You won" : "You lead"];
    return this.#hasLed ? ["behind", `Outbid: paddle ${leader} ${verb}`] : ["none", `Paddle ${leader} ${verb}`];
  }

  #sale(lot) {
    const { leader, price: paid } = this.#standing;
    if (!leader) return `${lot.title} found no buyer.`;
    return `Sold to ${leader === session().account ? "you" : `paddle ${leader}`} for ${money(paid)}: ${lot.title}.`;
  }

  #suggest() {
    if (!this.#typed) this.#amount.value = (Math.ceil(this.#standing.price * SUGGESTED_RAISE) / 100).toFixed(2);
  }

  async #bid() {
    const { auction, item, price: toBeat } = this.#standing;
    const amount = centsIn(this.#amount);
    if (amount <= toBeat) throw new Error(`bid more than ${money(toBeat)}`);
    const outcome = await post(`auctions/${auction}/bids`, { item, amount });
    this.#typed = false;
    this.#suggest();
    if (outcome.result === "outbid") throw new Error(`your ${money(amount)} came too late`);
  }
}
