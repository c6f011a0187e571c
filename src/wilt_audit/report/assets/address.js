// The address is the page's only state. Controls write to it, and `render` draws from it.
const FILTERS = ["search", "method", "show", "least", "sort"];
const CONTROLS = [...FILTERS, "view", "shade"];
const DEFAULTS = {
  search: "", method: "", least: "0", sort: "rank", view: "one", shade: "none", rows: String(PAGE), open: "",
  show: entries.some(SHOWN.best) ? "best" : "all",
};
const byName = new Map(entries.map((entry) => [nameOf(entry), entry]));
let revealed = !$("gate") || Boolean(history.state?.revealed);
let listed = null;
let viewed = null;

const state = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

function go(changes, replace = false) {
  const next = Object.entries({ ...state(), ...changes });
  const changed = next.filter(([key, value]) => key in DEFAULTS && value !== DEFAULTS[key]);
  history[replace ? "replaceState" : "pushState"]({ revealed }, "", `#${new URLSearchParams(changed)}`);
  render();
}

function render() {
  const now = state();
  for (const id of CONTROLS) {
    if ($(id).value !== now[id]) $(id).value = now[id];
    if ($(id).selectedIndex === -1) $(id).value = DEFAULTS[id];
  }
  if ($("gate")) $("gate").hidden = revealed;
  for (const part of document.querySelectorAll(".guarded")) part.hidden = !revealed;

  // Only if it has changed, so that the focus can go back to the row that was opened.
  const filters = JSON.stringify([...FILTERS, "rows"].map((key) => now[key]));
  if (filters !== listed) list(+now.rows || PAGE, (open) => go({ open }));
  listed = filters;

  const opened = revealed && byName.get(now.open);
  if (!opened) {
    viewed = null;
    $("viewer").close();
    return;
  }
  view(opened);
  if (!$("viewer").open) $("viewer").showModal();
  const showing = `${now.open} ${now.view}`;
  if (showing !== viewed) $("viewer").scrollTop = $("columns").scrollLeft = 0;
  viewed = showing;
}

for (const id of CONTROLS) {
  // Typing makes one step in the history, not one for each letter.
  const isTyped = () => $(id).tagName === "INPUT" && state()[id] !== DEFAULTS[id];
  const rows = FILTERS.includes(id) ? { rows: DEFAULTS.rows } : {};
  $(id).oninput = () => go({ [id]: $(id).value, ...rows }, isTyped());
}
for (const link of document.querySelectorAll("#findings a")) {
  link.onclick = (event) => {
    event.preventDefault();
    go({ open: new URLSearchParams(link.hash.slice(1)).get("open") });
  };
}
$("filters").onsubmit = (event) => event.preventDefault();
$("more").onclick = () => go({ rows: String((+state().rows || PAGE) + PAGE) }, true);
$("close").onclick = () => go({ open: "" });
$("viewer").oncancel = (event) => {
  event.preventDefault();
  go({ open: "" });
};
$("reveal")?.addEventListener("click", () => {
  revealed = true;
  go({}, true);
});
addEventListener("popstate", render);
// A browser may put back what the controls held before, once the script has run.
addEventListener("pageshow", render);
render();
