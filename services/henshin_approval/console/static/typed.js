// Keeps what is typed into a `data-keep` form, which has no draft on the server, in this tab until it is accepted.

import { all, main, one, posted } from "./dom.js";

const KEY = `typed ${main.dataset.me} ${main.dataset.drafts ?? location.pathname}`;
const SUBMITTED = "typed submitted";

const read = (key = KEY) => JSON.parse(sessionStorage.getItem(key)) ?? {};
const formNamed = (name) => one(`[data-keep="${name}"]`);
const fieldsOf = (form) => all("textarea, input:not([type=hidden], [type=file], [type=checkbox], [type=radio])", form);

// Without `entry`, the form's text is dropped.
function store(name, entry, key = KEY) {
  sessionStorage.setItem(key, JSON.stringify({ ...read(key), [name]: entry }));
}

export const accepted = (form) => store(form.dataset.keep);
export const submitted = (form) => sessionStorage.setItem(SUBMITTED, JSON.stringify({ key: KEY, name: form.dataset.keep }));

const orphans = () => Object.entries(read()).filter(([name]) => !formNamed(name));

// A form can go, as when a colleague acts first. Its text then stays in view.
function showOrphans() {
  const texts = orphans().flatMap(([, entry]) => Object.values(entry.texts));
  one("#typed .text").textContent = texts.join("\n");
  const appears = one("#typed").hidden && texts.length;
  one("#typed").hidden = !texts.length;
  if (appears) one("#typed").scrollIntoView({ block: "nearest" });
}

function restore(form, { texts, choice }) {
  for (const field of fieldsOf(form)) field.value = texts[field.name] ?? field.value;
  for (const radio of all("[type=radio]", form)) radio.checked = radio.value === choice;
  // An edit of the reply comes first, and only one of their panels can be open.
  if (!one("#editor[data-edited]") || !form.closest("[name=verdict]")) form.closest("details")?.toggleAttribute("open", true);
}

document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.keep) return;
  const earlier = read()[form.dataset.keep]?.texts ?? {};
  const typed = fieldsOf(form).filter(({ name, value, defaultValue }) => value && (value !== defaultValue || name in earlier));
  const texts = Object.fromEntries(typed.map(({ name, value }) => [name, value]));
  store(form.dataset.keep, typed.length ? { texts, choice: one("[type=radio]:checked", form)?.value } : undefined);
});

// An accepted form is answered with a redirect, and any other at its own address.
const last = read(SUBMITTED);
sessionStorage.removeItem(SUBMITTED);
if (last.name && !posted && performance.getEntriesByType("navigation")[0].redirectCount) store(last.name, undefined, last.key);

for (const [name, entry] of Object.entries(read())) if (formNamed(name)) restore(formNamed(name), entry);

if (one("#typed")) {
  showOrphans();
  document.addEventListener("updated", showOrphans);
  one("#typed button").addEventListener("click", () => {
    for (const [name] of orphans()) store(name);
    showOrphans();
  });
}
