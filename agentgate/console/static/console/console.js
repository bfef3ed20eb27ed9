// Conveniences only: every page and every decision works without this file.
const all = (selector) => [...document.querySelectorAll(selector)];

// Regions marked data-live follow the server. A command's page is loaded again as a whole, unless it is being typed in
// or there is news of a twin: the reloaded page would let a vote pass that the person had settled on before the news.
const POLL_MS = 3000;
const shown = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
const polled = () => document.querySelector("[data-poll]")?.dataset.poll;
let typed = false;
let leaving = false; // a reload would cancel the navigation; after a download, the page stays
// The cursor counts before the first letter: after a reload, that letter would be taken for a key.
const typing = () => typed || document.activeElement.matches("textarea, input");

async function refresh() {
  const answer = await fetch(polled(), { redirect: "error" });
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const [was, is] = [document, page].map((within) => within.querySelector("[data-version]")?.dataset ?? {});
  if (is.version !== was.version || is.twins !== was.twins) {
    const ofTwin = is.twins !== was.twins && document.getElementById("decision");
    for (const words of all("#outdated [data-about]")) words.hidden = words.dataset.about !== (ofTwin ? "twin" : "command");
    if (typing() || ofTwin || leaving) document.getElementById("outdated").hidden = false;
    else location.reload();
  }
  document.title = page.title || document.title;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.innerHTML === shown.get(region.id)) continue;
    const focused = region.contains(document.activeElement) && document.activeElement.getAttribute("href");
    shown.set(region.id, fresh.innerHTML);
    region.replaceChildren(...fresh.childNodes);
    if (focused) region.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

async function poll() {
  if (!document.hidden) {
    const failed = await refresh().then(() => false, () => true);
    document.getElementById("offline").hidden = !failed;
  }
  if (polled()) setTimeout(poll, POLL_MS);
}
if (polled()) setTimeout(poll, POLL_MS / 3);
document.addEventListener("input", () => (typed = true));
addEventListener("beforeunload", () => (leaving = true));
addEventListener("pageshow", () => (leaving = false));

// In an edit, typing into a field that was set to null or to be left out means sending it.
document.addEventListener("input", ({ target }) => {
  const mode = target.form?.elements[`${target.name}-mode`];
  if (!["null", "absent"].includes(mode?.value)) return;
  mode.value = "value";
  mode.dispatchEvent(new Event("input", { bubbles: true }));
});

document.addEventListener("click", ({ target }) => {
  for (const menu of all("details.menu[open]")) menu.open = menu.contains(target);
});

const tab = document.querySelector(".tabs [aria-current]");
tab?.parentElement.scrollTo(tab.offsetLeft - innerWidth / 3, 0);
