const POLL_MS = 2000, PATIENCE_MS = 8000;
const byId = id => document.getElementById(id);
const filter = byId("filter"), differing = byId("differing"), lost = byId("lost");
// The HTML that each element arrived as. One that arrives the same again is left alone, and so is a selection in it.
const sources = new WeakMap(), texts = new WeakMap();
// The sections that the reader has opened or closed.
const chosen = new Map();
let state, clockLead, timer, isAsking;

function remember(element) {
  sources.set(element, element.outerHTML);
  texts.set(element, element.textContent.toLowerCase());
}

function patch(part, fresh) {
  const present = new Map([...part.children].map(child => [sources.get(child), child]));
  const wanted = [...fresh.children].map(child => {
    remember(child);
    const same = present.get(sources.get(child));
    present.delete(sources.get(child));
    return same ?? child;
  });
  const kept = new Set(wanted);
  for (const child of [...part.children]) if (!kept.has(child)) child.remove();
  let next = part.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else part.insertBefore(child, next);
  }
  for (const details of part.querySelectorAll("details")) details.open = chosen.get(details.dataset.key) ?? details.open;
}

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase(), narrows = Boolean(wanted) || differing.checked;
  document.body.classList.toggle("filtered", Boolean(wanted));
  // The daemon filters the history, since the page holds only a part of it.
  byId("history").hidden = differing.checked || !byId("history").querySelector(".item");
  let found = !byId("history").hidden;
  for (const list of document.querySelectorAll(".list:not(#history)")) {
    const items = list.querySelectorAll(".item"), count = list.querySelector(".count");
    let shown = 0, best = 2;
    for (const item of items) {
      item.hidden = !texts.get(item).includes(wanted) || (differing.checked && item.classList.contains("settled"));
      if (item.hidden) continue;
      const name = item.querySelector("code").textContent.toLowerCase();
      const rank = name === wanted ? 0 : name.includes(wanted) ? 1 : 2;
      item.style.order = rank;
      best = Math.min(best, rank);
      shown++;
    }
    // The row of the very name comes before its card, which may fill a screen.
    list.style.order = best === 0 && list.classList.contains("holdings") ? -1 : best;
    list.hidden = !shown;
    found ||= shown > 0;
    if (count) count.textContent = (narrows ? [shown, items.length] : [shown]).map(n => n.toLocaleString("en")).join(" of ");
  }
  byId("nothing").hidden = found || !narrows;
  byId("nothing").textContent = wanted
    ? `Nothing ${differing.checked ? "that differs " : ""}matches “${filter.value.trim()}”.`
    : "No difference is known.";
}

function showAges() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    const seconds = Math.round((Date.now() + clockLead - Date.parse(time.dateTime)) / 1000), size = Math.abs(seconds);
    const [unit, length] = size < 120 ? ["s", 1] : size < 7200 ? ["min", 60] : size < 172800 ? ["h", 3600] : ["days", 86400];
    const span = `${Math.floor(size / length)} ${unit}`, age = seconds < 0 ? `in ${span}` : `${span} ago`;
    if (time.textContent !== age) time.textContent = age;
  }
}

function heard(top) {
  state = { ...top.dataset };
  // Ages go by the daemon's clock, since the reader's may be wrong.
  clockLead = Date.parse(state.now) - Date.now();
  lost.querySelector("time").dateTime = state.now;
}

function showContact(inContact) {
  lost.hidden = inContact;
  document.title = inContact ? state.title : `Lost contact · ${state.name}`;
  document.body.classList.toggle("doubted", !inContact || Boolean(state.doubt));
  showAges();
}

async function refresh() {
  if (isAsking) return;
  isAsking = true;
  clearTimeout(timer);
  const asked = filter.value;
  try {
    // A relative address would inherit a password typed into the page's own, and fetch refuses that.
    const address = `${location.origin}${location.pathname}?${new URLSearchParams({ since: state.revision, filter: asked })}`;
    const answer = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const template = document.createElement("template");
    template.innerHTML = await answer.text();
    // A proxy may answer in the daemon's place.
    const top = template.content.querySelector("#top[data-revision]");
    if (!answer.ok || !top) throw new Error("this is not the daemon's answer");
    const changed = top.dataset.revision !== state.revision;
    for (const fresh of template.content.querySelectorAll("[data-part]")) patch(byId(fresh.id), fresh);
    if (changed) applyFilter();
    heard(top);
    showContact(true);
  } catch {
    showContact(false);
  }
  isAsking = false;
  if (filter.value !== asked) return refresh();
  timer = setTimeout(refresh, POLL_MS);
}

document.addEventListener("click", event => {
  const details = event.target.closest("summary")?.parentElement;
  if (details) chosen.set(details.dataset.key, !details.open);
});
differing.onchange = applyFilter;
filter.oninput = () => { applyFilter(); refresh(); };
document.querySelectorAll("[data-part] > *").forEach(remember);
heard(byId("top"));
showContact(true);
applyFilter();
setInterval(showAges, 1000);
timer = setTimeout(refresh, POLL_MS);
