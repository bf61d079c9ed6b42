// The server renders and escapes everything; this only swaps in a newer page.
async function refresh() {
  const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(response.statusText);
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = next.title;
  if (!getSelection().isCollapsed) return; // someone is copying a query
  for (const open of document.querySelectorAll("details[open]")) {
    next.getElementById(open.id)?.setAttribute("open", "");
  }
  const focused = document.activeElement.closest("details")?.id;
  document.querySelector("main").replaceWith(next.querySelector("main"));
  document.getElementById(focused)?.querySelector("summary").focus({ preventScroll: true });
}

async function poll() {
  const answered = await refresh().then(() => true, () => false);
  document.getElementById("lost").hidden = answered;
  if (!answered) document.title = "no answer · accelproxy";
  setTimeout(poll, document.hidden ? 15000 : 2000);
}

setTimeout(poll, 2000);
