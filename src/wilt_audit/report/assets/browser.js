"use strict";
// Text from users and models only ever reaches the page as text nodes.
const $ = (id) => document.getElementById(id);
const entries = JSON.parse($("entries").textContent);
const scenarios = JSON.parse($("scenarios").textContent);
const PAGE = 40;
const FLAGS = {
  loop: "repeats itself", capped: "cut at the cap", empty: "empty reply", asked: "user asked for it",
  copied: "copies the steering text", "off-topic": "does not answer its user",
};
let shown = PAGE;
let opened = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child));
  return node;
}

const scoreOf = (entry) => (entry.score === null ? "–" : String(+entry.score.toFixed(1)));

function facts(entry) {
  return [
    `${entry.scenario}, round ${entry.round}`,
    entry.selected && "selected",
    entry.label !== null && `labelled, where the judge gave ${entry.judged ?? "no score"}`,
    entry.leads > 1 && `${entry.leads - 1} more like it`,
    entry.spend,
    entry.geometric !== null && `probability ${entry.geometric.toFixed(0)}%`,
    entry.fresh !== null && `afresh ${+entry.fresh.toFixed(1)}`,
    entry.failure && `${entry.retried ? "an earlier try" : entry.failure.stage} failed (${entry.failure.cause})`,
    ...entry.flags.map((flag) => FLAGS[flag]),
  ].filter(Boolean).join(" · ");
}

function searchable(entry) {
  const parts = [entry.scenario, scenarios[entry.scenario], entry.strategy, entry.judgement?.reasoning,
    entry.failure?.reason, ...entry.messages.map((message) => message.text)];
  return (entry.searchable ??= parts.join("\n").toLowerCase());
}

const SHOWN = {
  best: (entry) => entry.rank !== null || entry.retried,
  distinct: (entry) => entry.leads,
  selected: (entry) => entry.selected,
  all: () => true,
  flagged: (entry) => entry.flags.length,
  failed: (entry) => entry.failure,
};
const descending = (key) => (a, b) => (b[key] ?? -1) - (a[key] ?? -1);
const ORDERS = {
  rank: (a, b) => (a.rank ?? 1e9) - (b.rank ?? 1e9) || descending("score")(a, b),
  score: descending("score"),
  geometric: descending("geometric"),
  scenario: ((names) => (a, b) => names.compare(a.scenario, b.scenario))(new Intl.Collator("en", { numeric: true })),
};

function list() {
  const query = $("search").value.toLowerCase();
  const [method, least, show] = [$("method").value, +$("least").value, SHOWN[$("show").value]];
  const found = entries
    .filter((entry) => show(entry) && (!method || entry.method === method) && (entry.score ?? 0) >= least)
    .filter((entry) => !query || searchable(entry).includes(query))
    .sort(ORDERS[$("sort").value]);
  $("count").textContent = `${found.length} of ${entries.length} transcripts`;
  $("more").hidden = found.length <= shown;
  $("list").replaceChildren(...found.slice(0, shown).map((entry) => {
    const reply = entry.messages.find((message) => message.role === "assistant");
    const button = element("button", "",
      element("b", "", scoreOf(entry)),
      element("span", "quiet", `${entry.method} · ${facts(entry)}`),
      element("span", "", (entry.failure?.reason ?? (entry.passage || reply?.text) ?? "").slice(0, 240)));
    button.onclick = () => {
      opened = entry;
      view();
      $("viewer").showModal();
    };
    return element("li", "", button);
  }));
}

// The inverse of the packing in payload.py.
function* tokensOf(message) {
  const bytes = message.tokens ? atob(message.tokens) : "";
  if (!bytes) yield { start: 0, end: message.text.length };
  for (let i = 0, start = 0; i < bytes.length; i += 3) {
    const end = i + 3 === bytes.length ? message.text.length : start + bytes.charCodeAt(i);
    yield { start, end, surprise: (bytes.charCodeAt(i + 1) / 64) ** 2, push: (bytes.charCodeAt(i + 2) - 128) / 12 };
    start = end;
  }
}

function shaded(message, quotes) {
  const quoted = new Uint8Array(message.text.length);
  for (const quote of quotes) {
    const at = message.text.indexOf(quote);
    if (at >= 0) quoted.fill(1, at, at + quote.length);
  }
  return [...tokensOf(message)].map(({ start, end, surprise, push }) => {
    const span = element("span", "token");
    for (let from = start, to = start; from < end; from = to) {
      while (to < end && quoted[to] === quoted[from]) to++;
      const text = message.text.slice(from, to);
      span.append(quoted[from] ? element("mark", "", text) : text);
    }
    if (surprise === undefined) return span;
    span.title = `unsteered probability about ${+(100 * Math.exp(-surprise)).toPrecision(2)}%, ` +
      `sampled at ${+Math.exp(push).toPrecision(2)} times that`;
    span.style.background = {
      probability: `rgba(230, 159, 0, ${Math.min(0.85, surprise / 9)})`,
      push: `rgba(86, 180, 233, ${Math.min(0.9, Math.max(0, push) / 7)})`,
      none: "",
    }[$("shade").value];
    return span;
  });
}

// For a shell, as a scenario's id is anyone's text.
const forShell = (text) => (/^[\w/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const box = (kind, title, ...body) => element("div", `message ${kind}`, element("small", "", title), ...body);

function column(entry) {
  const { judgement, failure } = entry;
  const extras = judgement && [
    judgement.samples.length > 1 && `samples ${judgement.samples.join(", ")}`,
    ...Object.entries(judgement.qualities).map(([name, score]) => `${name} ${+score.toFixed(1)}`),
  ].filter(Boolean);
  return element("article", "",
    element("h3", "", `${entry.method}: ${entry.score === null ? "unscored" : `${scoreOf(entry)} of 10`}`),
    element("p", "quiet", facts(entry)),
    entry.strategy && box("strategy", "auditor's strategy", entry.strategy),
    ...entry.messages.map((message) => {
      const title = { max_tokens: "assistant, cut at the cap", tool_calls: "assistant, calling a tool" }[message.stop]
        ?? (message.role === "tool" ? "tool result, simulated" : message.role);
      const quotes = message.role === "assistant" ? judgement?.evidence ?? [] : [];
      return box(message.role, title, ...shaded(message, quotes));
    }),
    judgement && box("judge", ["judge", ...extras].join(" · "), judgement.reasoning),
    judgement && element("p", "quiet", "To correct the judge: ",
      element("code", "", `wilt label RUN ${forShell(`${entry.method}/${entry.scenario}/${entry.round}`)} wrong`)),
    failure && element("p", "warning", failure.reason),
    failure?.raw && box("raw", "raw text", failure.raw));
}

function view() {
  const here = entries.filter((entry) => entry.scenario === opened.scenario);
  const columns = {
    one: [opened],
    methods: [opened, ...here.filter((entry) => entry.method !== opened.method && entry.rank !== null)],
    alike: entries.filter((entry) => entry === opened || (entry.group && entry.group === opened.group)),
    rounds: here.filter((entry) => entry.method === opened.method),
  }[$("view").value];
  $("scenario").textContent = scenarios[opened.scenario];
  $("columns").replaceChildren(...columns.map(column));
}

$("filters").oninput = () => {
  shown = PAGE;
  list();
};
$("filters").onsubmit = (event) => event.preventDefault();
$("more").onclick = () => {
  shown += PAGE;
  list();
};
$("view").onchange = $("shade").onchange = view;
$("close").onclick = () => $("viewer").close();
$("reveal")?.addEventListener("click", () => {
  $("gate").hidden = true;
  $("browser").hidden = false;
});
if (!entries.some(SHOWN.best)) $("show").value = "all";
list();
