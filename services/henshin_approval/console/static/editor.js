// The reply editor: the exact mail before it is sent, inserted actions, and the guard on Approve.

import { all, main, one, post, tell } from "./dom.js";
import { saveAll } from "./drafts.js";

const editor = one("#editor");

// Approve sends the reply as shown, so it is off while that would drop an edit or a colleague's change.
function guard() {
  const changed = one("#changed:not([hidden])");
  const open = one("[data-decision] details[name=verdict][open]");
  const edited = editor?.hasAttribute("data-edited");
  for (const button of all("[data-decision] button:not([type=button])")) {
    const dropsWork = (edited && button.matches("[data-approves]")) || (open && button.value === "approved");
    button.disabled = Boolean(changed || dropsWork);
  }
  if (editor) one("#unsent").hidden = !edited || editor.closest("details").open;
}
guard();
document.addEventListener("toggle", guard, true);
document.addEventListener("updated", guard);

export function openPanel(panel) {
  panel.open = true;
  guard();
  const field = one("textarea", panel) ?? one("[type=radio]:checked", panel) ?? one("[type=radio], button", panel);
  field.focus();
  return field;
}

export function write(field, text, start = field.selectionStart, end = field.selectionEnd) {
  field.setRangeText(text, start, end, "end");
  field.dispatchEvent(new Event("input", { bubbles: true }));
  field.focus();
}

async function askServer(button, use) {
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  try {
    await saveAll();
    const [body, changes] = [new FormData(editor), editor.dataset.changes];
    body.set("insert", button.value);
    const answer = await (await post(button.dataset.asks, body)).text();
    tell(one("#editor-refusal"));
    if (changes === editor.dataset.changes) use(answer);
  } catch (error) {
    tell(one("#editor-refusal"), error.message);
  }
  button.removeAttribute("aria-busy");
}

function showPreview(html) {
  one("#preview").innerHTML = html;
  editor.classList.toggle("previewing", Boolean(html));
  if (!html) return;
  guard();
  one("#preview [name=shown]").focus();
  one("#preview").scrollIntoView({ block: "nearest" });
}

editor?.addEventListener("submit", (event) => {
  if (!event.submitter?.dataset.asks) return;
  event.preventDefault();
  askServer(event.submitter, showPreview);
});

editor?.addEventListener("input", ({ target }) => {
  if (target.closest("#preview, .insert")) return;
  showPreview("");
  editor.toggleAttribute("data-edited", true);
  guard();
});

editor?.addEventListener("saved", ({ detail }) => {
  if (detail.picked) one("#attached").innerHTML = detail.attached;
  if (detail.latest) editor.toggleAttribute("data-edited", detail.edited);
  guard();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) openPanel(one(target.dataset.opens));
  if (target.matches("[data-mention]")) write(one("textarea", target.form), `@${target.dataset.mention} `);
  if (target.matches(".insert [data-asks]")) {
    askServer(target, (text) => {
      target.closest("details").open = false;
      write(editor.elements.text, text, 0, editor.elements.text.value.length);
    });
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
  const { target } = event;
  const insert = target.matches(".insert input") && one("button", target.closest("li"));
  const first = (event.ctrlKey || event.metaKey) && target.matches("[data-draft] textarea") && one(".primary", target.form);
  if (!insert && !first) return;
  event.preventDefault();
  (insert || first).click();
});

// Before the draft is saved, which would upload them.
document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-most]")) return;
  const kept = all("[name=keep]:checked", target.form).map((box) => Number(box.dataset.size));
  const sizes = [...kept, ...[...target.files].map((file) => file.size)];
  const refused = sizes.length > 10 || sizes.reduce((sum, size) => sum + size, 0) > target.dataset.most;
  if (refused) target.value = "";
  tell(one(target.form === editor ? "#editor-refusal" : "#refusal"), refused ? target.dataset.refusal : "");
}, true);

// A long conversation opens where the work is.
if (main.dataset.drafts && !location.hash && one("#refusal").hidden && one("#reply").getBoundingClientRect().bottom > innerHeight) {
  const start = one("#thread [data-start]");
  if (start?.previousElementSibling) {
    one("#reply").scrollIntoView({ block: "end" });
    start.scrollIntoView({ block: "nearest" });
  }
}
