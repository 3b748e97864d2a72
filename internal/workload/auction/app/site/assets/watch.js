// Tells a room of an auction's standings, one long poll after another, until the auction ends or the signal aborts.
import { get, post } from "./api.js";

const RETRY_MS = 2000;

export async function watch(auction, room, { attended, signal }) {
  let standing = null;
  let lot = null;
  let live = false; // whether the next standing is heard as it happens

  while (!signal.aborted) {
    try {
      attended ||= Boolean(await post(`auctions/${auction}/attend`));
      // After a failure it asks for an answer at once, to know that the site is back.
      const news = await get(`auctions/${auction}/bid?after=${live ? standing.seq : 0}`, signal);
      if (news.item !== lot?.id) {
        if (lot && standing.state !== "sold") room.showMissedSale(await get(`items/${lot.id}`, signal));
        lot = await get(`items/${news.item}`, signal);
      }
      room.show(news, lot, live && news.seq > standing.seq);
      [standing, live] = [news, true];
      // The next item opens together with the sale, so an auction that is still at the sold one has no more.
      if (news.state === "sold" && (await get(`auctions/${auction}/item`, signal)).id === news.item) return room.showEnd();
    } catch (error) {
      const lasting = error.status >= 400 && error.status < 500;
      room.showTrouble(lasting ? error.message : `${error.message}; trying again`);
      if (lasting) return;
      live = false;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
