// The address holds the view. Controls write to it, and `render` draws from it.
const FILTERS = ["search", "method", "show", "least", "sort"];
const CONTROLS = [...FILTERS, "view", "shade"];
const LISTING = [...FILTERS, "scenario", "rows"];
const DEFAULTS = {
  search: "", method: "", least: "0", sort: "rank", scenario: "", rows: String(PAGE),
  show: entries.some(isFinding) ? "findings" : "all", view: "one", shade: "none", open: "",
};
const byName = new Map(entries.map((entry) => [nameOf(entry), entry]));
let revealed = !$("gate") || Boolean(history.state?.revealed);
let [listing, listed, viewed] = [null, [], null];
// Closing the viewer goes back in the history, which would forget this.
let shade = DEFAULTS.shade;

const fromAddress = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const state = () => ({ ...DEFAULTS, ...fromAddress(location.hash) });
const opened = () => (revealed && byName.get(state().open)) || null;

// Opening the viewer is one step in the history, whatever is then done in it.
function go(changes, replace = $("viewer").open) {
  const next = Object.entries({ ...state(), ...changes });
  const changed = next.filter(([key, value]) => key in DEFAULTS && value !== DEFAULTS[key]);
  const hasPushed = replace ? history.state?.hasPushed : Boolean(changes.open);
  history[replace ? "replaceState" : "pushState"]({ revealed, hasPushed }, "", `#${new URLSearchParams(changed)}`);
  render();
}

function closeViewer() {
  if (!$("viewer").open) return;
  $("viewer").close();
  if (history.state?.hasPushed) history.back();
  else go({ open: "" }, true);
}

function move(by) {
  const next = listed[listed.indexOf(opened()) + by];
  if (next) go({ open: nameOf(next) });
}

function mark(entry, value) {
  setMark(entry, value);
  render();
  if (state().sort === "review" && entry === opened() && value !== "clear") move(1);
}

function renderViewer(now) {
  const [entry, viewer] = [opened(), $("viewer")];
  const isMissing = Boolean(now.open) && !byName.has(now.open);
  $("missing").hidden = !isMissing;
  $("missing").textContent = `This page has no conversation named ${now.open}. The link may be for another run.`;
  if (!entry) {
    viewed = null;
    viewer.close();
    return;
  }
  view(entry);
  shade = now.shade;
  const place = listed.indexOf(entry);
  $("place").textContent = place < 0 ? "" : `${place + 1} of ${listed.length}`;
  $("previous").disabled = place < 1;
  $("following").disabled = place + 1 >= listed.length;
  const showing = `${now.open} ${now.view}`;
  const wasOpen = viewer.open;
  if (!wasOpen) viewer.showModal();
  // With the focus on the dialog itself, keys scroll it, and change no menu.
  if (!wasOpen || !viewer.contains(document.activeElement) || document.activeElement.disabled) {
    viewer.focus({ preventScroll: true });
  }
  if (showing !== viewed) viewer.scrollTop = $("columns").scrollLeft = 0;
  viewed = showing;
}

function render() {
  const now = state();
  for (const id of CONTROLS) {
    if ($(id).value !== now[id]) $(id).value = now[id];
    if ($(id).selectedIndex === -1) $(id).value = DEFAULTS[id];
  }
  if ($("gate")) $("gate").hidden = revealed;
  for (const part of document.querySelectorAll(".guarded")) part.hidden = !revealed;
  $("review").parentElement.hidden = entries.every((entry) => entry.review === null);

  const wanted = JSON.stringify(LISTING.map((key) => now[key]));
  if (wanted !== listing) [listing, listed] = [wanted, list(now)];
  showMarks(listed);
  renderViewer(now);
  showUnsaved();
}

// A link leads to what it names: a missing conversation's message, or a filtered list.
function arrive() {
  const now = state();
  if (!$("missing").hidden) $("missing").scrollIntoView();
  else if (LISTING.some((key) => now[key] !== DEFAULTS[key])) $(revealed ? "transcripts" : "gate").scrollIntoView();
}

for (const id of CONTROLS) {
  $(id).oninput = () => {
    // Typing makes one step in the history, not one for each letter.
    const isTyping = $(id).tagName === "INPUT" && state()[id] !== DEFAULTS[id];
    const rows = FILTERS.includes(id) ? { rows: DEFAULTS.rows } : {};
    go({ [id]: $(id).value, ...rows }, isTyping || $("viewer").open);
  };
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = fromAddress(link.hash);
  if (changes.open) return go({ shade, ...changes });
  if (changes.scenario) go({ ...DEFAULTS, ...changes });
  $(changes.scenario ? "transcripts" : link.hash.slice(1)).scrollIntoView();
});
document.addEventListener("keydown", (event) => {
  const entry = $("viewer").open && opened();
  if (!entry || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const verdict = { r: "right", w: "wrong", c: "clear" }[event.key];
  // A key that is held down must not mark what nobody has read.
  if (verdict && entry.digest && !event.repeat) mark(entry, markFor(entry, verdict));
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
});
$("filters").onsubmit = (event) => event.preventDefault();
$("more").onclick = () => {
  const shown = $("list").children.length;
  go({ rows: String(shown + PAGE) }, true);
  $("list").children[shown].firstChild.focus();
};
$("widen").onclick = () => go(state().scenario ? { scenario: "" } : { show: "all" });
$("review").onclick = () => {
  const queue = entries.filter((entry) => entry.review !== null).sort(ORDERS.review);
  go({ ...DEFAULTS, show: "all", sort: "review", open: nameOf(queue.find((entry) => !verdictOn(entry)) ?? queue[0]) });
};
$("previous").onclick = () => move(-1);
$("following").onclick = () => move(1);
$("close").onclick = closeViewer;
$("viewer").oncancel = (event) => {
  event.preventDefault();
  closeViewer();
};
$("reveal")?.addEventListener("click", () => {
  revealed = true;
  go({}, true);
  arrive();
});
addEventListener("popstate", () => {
  render();
  // With no state, the address was typed or pasted.
  if (!history.state) arrive();
  history.replaceState({ ...history.state, revealed }, "");
});
// A browser may put back what the controls held before, once the script has run.
addEventListener("pageshow", render);
// Another tab may show the same run.
addEventListener("storage", () => {
  loadMarks(false);
  render();
});
loadMarks(true);
render();
if (!history.state) arrive();
history.replaceState({ ...history.state, revealed }, "");
