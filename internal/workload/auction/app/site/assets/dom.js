// Builds elements and handles forms. A string is always text here, and never markup.
import { sentence } from "./format.js";

export const byId = (id) => document.getElementById(id);

// An attribute "onclick" adds a listener. Children that are false or missing are left out.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const note = (...text) => h("p", { class: "note" }, ...text);
export const problem = (error) => h("p", { class: "problem", role: "alert" }, error && sentence(error.message));
export const field = (label, attributes, tag = "input") => h("label", {}, label, h(tag, attributes));

// Gives an action the form's fields, one submission at a time, and shows in the form what goes wrong.
export function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    const say = (text) => form.querySelector(".problem")?.replaceChildren(text);
    form.ariaBusy = "true";
    say("");
    try {
      await action(form.elements);
    } catch (error) {
      say(sentence(error.message));
    } finally {
      form.ariaBusy = null;
    }
  });
  return form;
}
