// Saves each `data-draft` form while it is typed. Until the server has it, this tab's storage does.

import { all, main, one, post } from "./dom.js";

const PAUSE = 500;
const dirty = new Set();
let saving = Promise.resolve();
let timer;

const keyOf = (form) => `draft ${main.dataset.drafts} ${form.dataset.draft}`;
const typedIn = (form) => all("textarea, [name=subject]", form);
const textsOf = (form) => JSON.stringify(typedIn(form).map((field) => field.value));

function bodyOf(form) {
  const body = new FormData(form);
  body.set("form", form.dataset.draft);
  return body;
}

function say(form, what) {
  const status = one("[data-saved]", form);
  if (status) status.textContent = what ? status.dataset[what] : "";
}

async function save(form) {
  const [texts, changes, picker] = [textsOf(form), form.dataset.changes, one("[type=file]", form)];
  const picked = picker?.files[0];
  try {
    const saved = await (await post(main.dataset.saves, bodyOf(form))).json();
    if (picked && picked === picker.files[0]) picker.value = "";
    const latest = changes === form.dataset.changes;
    if (latest) dirty.delete(form);
    if (sessionStorage.getItem(keyOf(form)) === texts) sessionStorage.removeItem(keyOf(form));
    say(form, saved.edited && "saved");
    form.dispatchEvent(new CustomEvent("saved", { detail: { ...saved, latest, picked }, bubbles: true }));
  } catch {
    say(form, "failed");
    timer = setTimeout(saveAll, 10 * PAUSE);
  }
}

export const unsaved = () => dirty.size > 0;

// One at a time, so that an older text cannot land after a newer one.
export function saveAll() {
  clearTimeout(timer);
  return (saving = saving.then(() => Promise.all([...dirty].map(save))));
}

export function forget(form) {
  if (!form?.dataset.draft) return;
  dirty.delete(form);
  sessionStorage.removeItem(keyOf(form));
  say(form);
}

document.addEventListener("input", ({ target: { form, name } }) => {
  if (!form?.dataset.draft || !["text", "note", "subject", "cc", "keep", "files"].includes(name)) return;
  dirty.add(form);
  form.dataset.changes = Number(form.dataset.changes ?? 0) + 1;
  sessionStorage.setItem(keyOf(form), textsOf(form));
  say(form);
  clearTimeout(timer);
  timer = setTimeout(saveAll, name === "files" ? 0 : PAUSE);
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]:not([download], [target])");
  if (!link || !unsaved() || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await saveAll();
  location.assign(link.href);
});

window.addEventListener("beforeunload", (event) => {
  // A file that is still on its way is the one thing that this tab's storage cannot hold.
  if ([...dirty].some((form) => one("[type=file]", form)?.files.length)) event.preventDefault();
});
window.addEventListener("pagehide", () => {
  for (const form of dirty) post(main.dataset.saves, bodyOf(form), { keepalive: true }).catch(() => {});
});

// After the other modules have begun to listen.
document.addEventListener("DOMContentLoaded", () => {
  for (const form of all("[data-draft]")) {
    const texts = JSON.parse(sessionStorage.getItem(keyOf(form)));
    if (!texts) continue;
    typedIn(form).forEach((field, index) => (field.value = texts[index] ?? field.value));
    form.closest("details").open = true;
    typedIn(form)[0].dispatchEvent(new Event("input", { bubbles: true }));
  }
});
