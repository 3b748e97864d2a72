// Words for amounts, times and errors.

export const money = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "USD" });
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const count = (n, thing) => `${n} ${thing}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

// The attributes of a field for money, and its value in cents.
export const AMOUNT = { type: "number", inputmode: "decimal", min: "0.01", max: "10000000000", step: "0.01", required: true };
export const centsIn = (input) => Math.round(input.valueAsNumber * 100);
