// The queue's cursor, which survives a visit to a conversation, Back and live updates.

import { all, main, one } from "./dom.js";

const rows = () => all(".row a");
const key = `cursor ${main.dataset.list}`;
const cursor = () => JSON.parse(sessionStorage.getItem(key));
const remember = (place) => sessionStorage.setItem(key, JSON.stringify({ ...cursor(), ...place }));

// Where the conversation has left the list, the one that took its place.
function restore(options) {
  const { conversation, index = 0 } = cursor() ?? {};
  if (!conversation) return;
  const row = rows().find((link) => link.dataset.conversation === conversation) ?? rows()[index] ?? rows().at(-1);
  row?.focus(options);
}

function step(by) {
  const at = rows().findIndex((row) => row.parentElement.contains(document.activeElement));
  rows()[Math.max(0, Math.min(rows().length - 1, at + by))]?.focus();
}

export const queueKeys = {
  j: () => step(1),
  k: () => step(-1),
  x: () => document.activeElement.closest(".row")?.querySelector("input")?.click(),
};

function follow({ target }) {
  const link = target.closest?.(".row")?.querySelector("a");
  if (link) remember({ conversation: link.dataset.conversation, index: rows().indexOf(link) });
}

if (main.dataset.conversation) remember({ conversation: main.dataset.conversation });
if (one("#rows")) {
  document.addEventListener("focusin", follow);
  document.addEventListener("click", follow);
  document.addEventListener("updated", ({ detail: { focused } }) => {
    if (focused?.closest(".row") && document.activeElement === document.body) restore({ preventScroll: true });
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-all]")) for (const box of all(".row input")) box.checked = target.checked;
  });
  restore();
}
