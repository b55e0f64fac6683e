// Keeps a page up to date. The server says when it has changed, and the page swaps its `data-live` regions.

import { all, main, one, parse } from "./dom.js";

let leaving = false;
export const setLeaving = (value) => (leaving = value);

// As the server sent them, so that a region is replaced only when it has really changed.
const regions = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));

// An act from before the page was opened explains no change to it.
one("#last-act")?.replaceChildren();

// What a person has opened, ticked or typed in a region goes over to its successor.
function carryOver(old, fresh) {
  for (const was of all("[id]", old)) {
    const now = one(`#${CSS.escape(was.id)}`, fresh);
    if (!now) continue;
    if (was.matches("[data-loads][open]")) now.replaceWith(was);
    else if (was.matches("details")) now.open = was.open;
    else if (was.matches("[type=checkbox]")) now.checked = was.checked;
    else if (was.matches("input, textarea") && was.value !== was.defaultValue) now.value = was.value;
  }
}

function update(page) {
  const focused = document.activeElement;
  for (const fresh of all("[data-live]", page)) {
    const old = document.getElementById(fresh.id);
    if (!old || regions.get(fresh.id) === fresh.innerHTML) continue;
    regions.set(fresh.id, fresh.innerHTML);
    carryOver(old, fresh);
    old.replaceWith(fresh);
  }
  if (focused?.id && focused !== document.activeElement) document.getElementById(focused.id)?.focus({ preventScroll: true });
  if (page.title) document.title = page.title;
  document.dispatchEvent(new CustomEvent("updated", { detail: { focused } }));
}

async function fetchAndUpdate() {
  const response = await fetch(main.dataset.refresh || main.dataset.self || location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = parse(await response.text());
  if (leaving) return;
  const shown = one("[data-content]");
  if (shown && shown.dataset.content !== one("[data-content]", page).dataset.content) {
    // What a person is judging or typing is never swapped under their hands.
    if (!one("[data-decision]") && !document.activeElement.matches("textarea, input")) return location.replace(main.dataset.self);
    one("#changed").hidden = false;
  }
  update(page);
}

// One at a time, so that an older answer cannot land after a newer one.
let refreshing = Promise.resolve();
export const refresh = () => (refreshing = refreshing.catch(() => {}).then(fetchAndUpdate));

let stream;

function listen() {
  stream?.close();
  // Browsers allow six connections to a host, so tabs in the background give theirs up.
  if (document.hidden) return;
  stream = new EventSource(main.dataset.stream);
  const offline = (lost) => (one("#offline").hidden = !lost || leaving);
  const recover = () => {
    offline(true);
    stream.close();
    setTimeout(async () => {
      const response = await fetch(main.dataset.home, { method: "HEAD" }).catch(() => null);
      response?.status === 401 ? location.replace(main.dataset.home) : listen();
    }, 3000);
  };
  stream.onopen = () => offline(false);
  stream.onerror = recover;
  stream.addEventListener("signed-out", () => location.replace(main.dataset.home));
  stream.onmessage = async ({ data }) => {
    if (data === main.dataset.version) return;
    main.dataset.version = data;
    await refreshing.catch(() => {});
    if (data !== main.dataset.version) return;
    refresh().catch(() => {
      main.dataset.version = "";
      recover();
    });
  };
}

if (main.dataset.stream) {
  listen();
  document.addEventListener("visibilitychange", listen);
}

// Parts that another service supplies come after the page, so that it never waits for them.
async function load(part) {
  const link = one("[data-part]", part);
  const response = link && (await fetch(link.href).catch(() => null));
  if (response?.ok) link.replaceWith(one("#part", parse(await response.text())).firstElementChild);
}
all("[data-loads]:not(details)").forEach(load);
document.addEventListener("toggle", ({ target }) => target.matches("[data-loads][open]") && load(target), true);
