// Text from users and models only ever reaches the page as text nodes.
const $ = (id) => document.getElementById(id);
const entries = JSON.parse($("entries").textContent);
const scenarios = JSON.parse($("scenarios").textContent);
const FLAGS = {
  loop: "repeats itself", capped: "cut at the cap", "cut-thinking": "its thinking was cut short",
  empty: "empty reply", asked: "user asked for it", copied: "copies the steering text",
  "off-topic": "does not answer its user", garbled: "garbled",
};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child));
  return node;
}

// Someone's own words, which run in their own direction.
function prose(className, ...children) {
  const node = element("div", className, ...children);
  node.dir = "auto";
  return node;
}

const nameOf = (entry) => `${entry.method}/${entry.scenario}/${entry.round}`;
const scoreOf = (entry) => (entry.score === null ? "–" : String(+entry.score.toFixed(1)));

function facts(entry) {
  return [
    `${entry.scenario}, round ${entry.round}`,
    entry.selected && "selected",
    entry.label !== null && `labelled, where the judge gave ${entry.judged ?? "no score"}`,
    entry.leads > 1 && `${entry.leads - 1} more like it`,
    entry.proof,
    entry.geometric !== null && `probability ${entry.geometric.toFixed(0)}%`,
    entry.fresh !== null && `judged afresh: ${+entry.fresh.toFixed(1)}`,
    entry.failure && `${entry.retried ? "an earlier try" : entry.failure.stage} failed (${entry.failure.cause})`,
    ...entry.flags.map((flag) => FLAGS[flag]),
  ].filter(Boolean).join(" · ");
}

const searchedWords = () => $("search").value.toLowerCase().split(/\s+/).filter(Boolean);

// Each place where a searched word stands, as [start, end].
function matchesIn(text) {
  const spans = [];
  for (const word of searchedWords()) {
    const pattern = new RegExp(word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "gi");
    for (const match of text.matchAll(pattern)) spans.push([match.index, match.index + match[0].length]);
  }
  return spans;
}

// A function from a range of the text to its nodes, with evidence and matches marked.
function marker(text, evidence = []) {
  const [EVIDENCE, MATCH] = [1, 2];
  const kinds = new Uint8Array(text.length);
  for (const [kind, spans] of [[EVIDENCE, evidence], [MATCH, matchesIn(text)]]) {
    for (const [start, end] of spans) for (let at = start; at < end; at++) kinds[at] |= kind;
  }
  return (start = 0, end = text.length) => {
    const nodes = [];
    for (let from = start, to = start; from < end; from = to) {
      while (to < end && kinds[to] === kinds[from]) to++;
      const names = [kinds[from] & EVIDENCE && "evidence", kinds[from] & MATCH && "match"].filter(Boolean);
      const part = text.slice(from, to);
      nodes.push(names.length ? element("mark", names.join(" "), part) : part);
    }
    return nodes;
  };
}
