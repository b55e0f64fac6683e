// The editor works without this file. It adds a preview while typing, and keeps unsaved text in the browser.

import { posted } from "./dom.js";

const form = document.querySelector("#sheet");
const result = document.querySelector("#result");
const keyOf = (draft) => `henshin-playbook:${draft}`;

const saved = document.querySelector("[data-saved]");
if (saved) localStorage.removeItem(keyOf(saved.dataset.saved));

const typed = () => [...new FormData(form)].filter(([name]) => name !== "token");

function keep() {
  localStorage.setItem(keyOf(form.elements.draft.value), JSON.stringify(typed()));
}

// The draft has the version that it started from, so a change that somebody made since is noticed.
function restore() {
  const key = keyOf(form.elements.draft.value);
  const draft = localStorage.getItem(key);
  if (!draft || draft === JSON.stringify(typed())) return;
  const values = new URLSearchParams(JSON.parse(draft));
  for (const field of form.querySelectorAll("input, textarea")) {
    if (field.type === "checkbox") field.checked = values.getAll(field.name).includes(field.value);
    else if (values.has(field.name)) field.value = values.get(field.name);
  }
  for (const id of values.getAll("cases")) {
    if (new FormData(form).getAll("cases").includes(id)) continue;
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "cases", value: id }));
  }
  const notice = document.querySelector("#restored");
  notice.hidden = false;
  notice.querySelector("button").onclick = () => {
    localStorage.removeItem(key);
    location.replace(location.href);
  };
}

let asking, timer;

async function show(what) {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const body = new URLSearchParams([...new FormData(form), ["do", what], ["fragment", "1"]]);
  result.ariaBusy = what === "trial" ? "true" : null;
  try {
    const response = await fetch(form.action, { method: "POST", body, signal });
    const html = await response.text();
    if (html.startsWith("<!doctype")) throw new Error(response.statusText);
    result.innerHTML = html;
  } catch {
    if (signal.aborted) return;
    const lost = { className: "notice bad", role: "alert", textContent: form.dataset.lost };
    result.replaceChildren(Object.assign(document.createElement("p"), lost));
  }
  result.ariaBusy = null;
}

function previewSoon(delay) {
  clearTimeout(timer);
  const ready = form.querySelector("[value=preview]") && !form.querySelector(":invalid");
  if (ready) timer = setTimeout(() => show("preview"), delay);
}

if (form) {
  form.addEventListener("input", () => {
    previewSoon(600);
    keep();
  });
  form.addEventListener("submit", async (event) => {
    const what = event.submitter?.value;
    if (what !== "preview" && what !== "trial") return clearTimeout(timer);
    event.preventDefault();
    event.stopPropagation();
    await show(what);
    result.scrollIntoView({ block: "nearest" });
  });
  if (posted) keep();
  else {
    restore();
    previewSoon(0);
  }
}
