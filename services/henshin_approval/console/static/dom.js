// Finding elements, and posting a form without leaving the page.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const main = one("main");
// The page is the answer to a form, at that form's own address. A page without `data-home` is an error.
export const posted = "posted" in main.dataset || !main.dataset.home;
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Rejects with words for the person: the server's own, where it refused.
export async function post(address, body, options = {}) {
  const response = await fetch(address, { method: "POST", body, redirect: "manual", ...options }).catch(() => null);
  if (!response) throw new Error(main.dataset.unreachable);
  if (response.ok || response.type === "opaqueredirect") return response;
  const page = parse(await response.text());
  throw new Error(one("#refusal, .door [role=alert], .door h1", page)?.textContent.trim() || main.dataset.unreachable);
}

export function tell(notice, words = "") {
  notice.textContent = words;
  notice.hidden = !words;
  if (words) notice.scrollIntoView({ block: "nearest" });
}
