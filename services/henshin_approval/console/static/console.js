// Every page works without scripts. They add live updates, drafts, previews and keyboard shortcuts.

import { main, one, post, posted, tell } from "./dom.js";
import { forget, saveAll, unsaved } from "./drafts.js";
import { refresh, setLeaving } from "./live.js";
import { accepted, submitted } from "./typed.js";
import "./editor.js";
import "./keys.js";
import "./queue.js";

// Otherwise a reload would post the form again, and Back would find no page.
if (posted && main.dataset.home) history.replaceState(null, "", main.dataset.self ?? location.href);

// An export that then works leaves the page as it is.
document.addEventListener("submit", ({ target }) => target.method === "get" && tell(one("#refusal")));

async function postInPlace(form, submitter) {
  try {
    await saveAll();
    await post(form.action, new FormData(form, submitter));
    tell(one("#refusal"));
    if (form.dataset.draft) one("textarea", form).defaultValue = "";
    if (!one("select", form)) form.reset();
    forget(form);
    accepted(form);
    await refresh();
  } catch (error) {
    // A list would go on showing the choice that was refused.
    if (one("select", form)) form.reset();
    tell(one("#refusal"), error.message);
  }
}

// A double click would come back as "somebody has already decided". Only that form waits, never the stop switch.
const busy = new Set();

function release(form) {
  busy.delete(form);
  one("[aria-busy]", form)?.removeAttribute("aria-busy");
  setLeaving(false);
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.method !== "post") return;
  if (busy.has(form)) return event.preventDefault();
  if (unsaved() && !form.matches("[data-in-place]") && !form.dataset.saved) {
    event.preventDefault();
    busy.add(form);
    await saveAll();
    // A form cannot be submitted from within its own submit event.
    return setTimeout(() => {
      busy.delete(form);
      form.dataset.saved = "tried";
      form.requestSubmit(submitter);
      delete form.dataset.saved;
    });
  }
  busy.add(form);
  submitter?.setAttribute("aria-busy", "true");
  if (form.matches("[data-in-place]")) {
    event.preventDefault();
    await postInPlace(form, submitter);
    return release(form);
  }
  forget(submitter?.dataset.discards ? one(submitter.dataset.discards) : form);
  submitted(form);
  setLeaving(true);
  setTimeout(release, 15000, form);
});
window.addEventListener("pageshow", () => busy.forEach(release));

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  const menu = one(".menu[open]");
  if (menu && !menu.contains(target)) menu.open = false;
});

// A link to a case's record leads into a folded part of the page.
const unfold = () => location.hash === "#record" && one("#record-fold")?.toggleAttribute("open", true) && one("#record").scrollIntoView();
unfold();
window.addEventListener("hashchange", unfold);
