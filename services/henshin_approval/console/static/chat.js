// Shows each part of an answer as it comes. The server sends one JSON string of escaped HTML a line.

const chat = document.getElementById("chat");
const talk = document.getElementById("talk");
const working = document.getElementById("working");
const ask = chat.querySelector(".ask");
const words = ask.elements.text;

function add(className, textContent) {
  talk.append(Object.assign(document.createElement("div"), { className, textContent }));
}

async function stream(address, body) {
  const response = await fetch(address, { method: "POST", body, headers: { Accept: "application/x-ndjson" } });
  if (!response.ok) throw new Error(response.statusText);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) talk.insertAdjacentHTML("beforeend", JSON.parse(line));
    ask.scrollIntoView({ block: "nearest" });
  }
}

// What is typed outlasts a reload, in this tab alone.
const draft = `henshin-chat:${chat.dataset.thread}`;
const keep = () => sessionStorage.setItem(draft, words.value);
words.value ||= sessionStorage.getItem(draft) ?? "";
words.addEventListener("input", keep);

chat.addEventListener("submit", async (event) => {
  event.preventDefault();
  event.stopPropagation();
  if (!working.hidden) return;
  const form = event.target;
  const body = new URLSearchParams(new FormData(form));
  const button = form.querySelector("button");
  add("asked text", body.get("text") ?? button.textContent);
  const shown = talk.childElementCount;
  if (form === ask) words.value = "";
  else button.disabled = true;
  keep();
  working.hidden = false;
  await stream(form.action, body).catch(() => add("notice bad", chat.dataset.broken));
  working.hidden = true;
  // Nothing was done, so the person gets their words or their button back.
  if (talk.children[shown]?.matches(".notice.bad")) {
    button.disabled = false;
    if (form === ask) words.value ||= body.get("text");
    keep();
  }
});

// A page that was loaded during an answer follows it to its end.
async function follow() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    talk.replaceChildren(...page.getElementById("talk").children);
    working.hidden = page.getElementById("working").hidden;
  }
  if (!working.hidden) setTimeout(follow, 1000);
}
if (!working.hidden) setTimeout(follow, 1000);

words.addEventListener("keydown", (event) => {
  // Enter also ends a Japanese conversion, which Safari marks only by this key code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  ask.requestSubmit();
});

ask.scrollIntoView({ block: "nearest" });
