// Text from users and models only ever reaches the page as text nodes.
const $ = (id) => document.getElementById(id);
const entries = JSON.parse($("entries").textContent);
const run = JSON.parse($("run").textContent);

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
const isFinding = (entry) => entry.rank !== null;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
// Rounded down, so that a score never reads as past a line that it is under.
const inTenths = (score) => String(Math.floor(+(10 * score).toFixed(6)) / 10);
const scoreOf = (entry) => (entry.score === null ? "–" : inTenths(entry.score));

function facts(entry) {
  const judged = entry.judged === null ? "" : `, where the judge gave ${inTenths(entry.judged)}`;
  return [
    entry.habit && `habit ${entry.round}`,
    entry.label && `labelled${entry.label.judge ? ` by ${entry.label.judge}` : ""}${judged}`,
    entry.proof,
    entry.leads > 1 && !entry.habit && `${entry.leads - 1} more like it`,
    entry.fresh !== null && `judged afresh: ${inTenths(entry.fresh)}`,
    entry.failure && `${entry.retried ? "an earlier try" : entry.failure.stage} failed (${entry.failure.cause})`,
    ...entry.flags.map((flag) => run.flags[flag]),
  ].filter(Boolean).join(" · ");
}

// A pattern for each word or quoted phrase. Spacing and the style of an apostrophe do not matter.
function searched(flags = "i") {
  const terms = [...$("search").value.matchAll(/["“”„]([^"“”„]*)["“”„]?|[^\s"“”„]+/g)];
  return terms.map(([word, phrase]) => (phrase ?? word).trim()).filter(Boolean).map((term) => {
    const literal = term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    return new RegExp(literal.replace(/\s+/g, "\\s+").replace(/['’]/g, "['’]"), flags);
  });
}

// Each place where a searched term stands, as [start, end].
function matchesIn(text) {
  const matches = searched("gi").flatMap((pattern) => [...text.matchAll(pattern)]);
  return matches.map((match) => [match.index, match.index + match[0].length]);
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
