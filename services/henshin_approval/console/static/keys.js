// Keyboard shortcuts. Words that are typed outside a box are not shortcuts: they go into the reply.

import { all, main, one } from "./dom.js";
import { openPanel, write } from "./editor.js";
import { queueKeys } from "./queue.js";

// A letter that is followed by another within this time was the start of a word.
const WAIT = 300;
// After a key that only moved the focus, a slower typist's word is still recognised.
const WORD = 1500;

let held = { keys: "", at: 0, run: null, timer: 0 };

function release() {
  const { run, timer } = held;
  clearTimeout(timer);
  held.run = null;
  run?.();
}

function activate(target) {
  // A button only takes the focus: one stray key must not send a mail.
  if (target.disabled) one("#changed:not([hidden]) a, #unsent:not([hidden]) button")?.focus();
  else if (target.matches("summary")) openPanel(target.parentElement);
  else if (target.matches("a") || target.matches("[popovertarget]")) target.click();
  else target.focus();
}

function type(text) {
  clearTimeout(held.timer);
  held = { keys: "", at: 0 };
  if (!one("#write")) return document.activeElement.blur();
  const box = openPanel(one("#write"));
  const own = one("#editor").hasAttribute("data-edited") || !box.value;
  write(box, own ? text : `\n\n${text}`, box.value.length, box.value.length);
}

function onConversation(event, target) {
  const { key } = event;
  const begun = event.timeStamp - held.at < WORD ? held.keys : "";
  // Space scrolls, and presses a button, but not one that was given the focus.
  const given = document.activeElement === held.focused || document.activeElement.matches("#preview .primary");
  if (key === " " && !begun && !given) return;
  event.preventDefault();
  if (event.repeat) return;
  if (!target || begun) return type(begun + key);
  held = { keys: key, at: event.timeStamp };
  held.run = () => {
    activate(target);
    held.focused = document.activeElement;
    if (document.activeElement.matches("textarea, input, select")) held.keys = "";
  };
  if (target.matches("button:not([popovertarget]), #write > summary")) release();
  else held.timer = setTimeout(release, WAIT);
}

document.addEventListener("keydown", (event) => {
  const { key, target: focused } = event;
  if (!main.dataset.home || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape") {
    held.keys = "";
    const panel = focused.closest(".menu[open], #note[open]") ?? one("details[name=verdict][open]");
    if (panel) panel.open = false;
    return focused.blur();
  }
  if (key === "Enter" || key === "Tab") held.keys = "";
  if (key === "Enter" && event.repeat && focused.matches("button")) return event.preventDefault();
  if (key === "Enter" && held.run) {
    event.preventDefault();
    return release();
  }
  if (key.length !== 1 || focused.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;
  const target = all("[data-key]").find((element) => element.dataset.key === key);
  if (main.dataset.drafts) return onConversation(event, target);
  const run = target ? () => activate(target) : one("#rows") && queueKeys[key];
  if (!run) return;
  event.preventDefault();
  run();
});
