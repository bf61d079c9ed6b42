// The server renders and escapes everything. This brings a page up to date in place, so that the selection,
// the focus and the scroll position last while all figures stay live.

/** Whether moving a node would lose the selection or the focus. @param {Node} node */
function inUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(node, true));
}

/** Makes a node like another. @param {Node} node @param {Node} next */
function patch(node, next) {
  if (node.isEqualNode(next) || node.nodeName === "BUTTON") return;
  if (!(node instanceof Element)) {
    node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const byId = new Map([...node.children].filter((child) => child.id).map((child) => [child.id, child]));
  let place = node.firstChild;
  const dropUntil = (end) => {
    while (place !== end) {
      const dropped = place;
      place = place.nextSibling;
      dropped.remove();
    }
  };
  for (const wanted of [...next.childNodes]) {
    const match = wanted.id ? byId.get(wanted.id) : place?.nodeName === wanted.nodeName && !place.id ? place : null;
    byId.delete(wanted.id);
    if (match?.isConnected && inUse(match)) dropUntil(match); // The others move around it.
    if (match && match === place) place = place.nextSibling;
    else node.insertBefore(match ?? wanted, place);
    if (match) patch(match, wanted);
  }
  dropUntil(null);
}

async function refresh() {
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(5000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  const live = next.getElementById("live");
  if (!live) throw new Error(response.statusText);
  if (address !== location.origin + location.pathname + location.search) return; // A newer search is on its way.
  document.title = next.title;
  patch(document.getElementById("live"), live);
}

let timer = setTimeout(poll, 2000);

async function poll() {
  const answered = await refresh().then(() => true, () => false);
  document.getElementById("lost").hidden = answered;
  if (!answered) document.title = "no answer · accelproxy";
  pollIn(document.hidden ? 15000 : 2000);
}

/** @param {number} milliseconds */
function pollIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(poll, milliseconds);
}

document.addEventListener("visibilitychange", () => document.hidden || pollIn(0));

document.addEventListener("input", ({ target }) => {
  if (target.id !== "search") return;
  history.replaceState(null, "", "?" + new URLSearchParams(new FormData(target.form)));
  pollIn(150);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
  if (event.key === "Escape") document.querySelector("details[open]")?.removeAttribute("open");
});

document.addEventListener("click", async ({ target }) => {
  const text = document.getElementById(target.dataset?.copies);
  if (!text) return;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
    getSelection().selectAllChildren(text);
    target.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
