const PAGE = 100;
const EXCERPT = 240;

// All that was said, thought and called, but for the system prompt, which every row has.
function conversation(entry) {
  const spoken = entry.messages.filter((message) => message.role !== "system");
  const passages = spoken.flatMap((message) => [message.thinking, message, ...message.calls ?? []]);
  return passages.map((passage) => passage?.text ?? "").join("\n");
}

const SHOWN = {
  findings: isFinding,
  distinct: (entry) => entry.leads,
  all: () => true,
  marked: (entry) => verdictOn(entry),
  flagged: (entry) => entry.flags.length,
  failed: (entry) => entry.failure,
  selected: (entry) => entry.selected,
};
const ascending = (key) => (a, b) => (a[key] ?? 1e9) - (b[key] ?? 1e9);
const descending = (key) => (a, b) => (b[key] ?? -1) - (a[key] ?? -1);
const findingsFirst = (order) => (a, b) => isFinding(b) - isFinding(a) || order(a, b);
const collator = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  rank: (a, b) => ascending("rank")(a, b) || descending("score")(a, b),
  review: ascending("review"),
  score: findingsFirst(descending("score")),
  geometric: descending("geometric"),
  scenario: (a, b) => collator.compare(a.scenario, b.scenario),
};

// Around the first match if there is a search, and otherwise what tells most.
function excerpt(entry) {
  const whole = conversation(entry);
  const [match] = matchesIn(whole);
  if (match) return whole.substr(Math.max(0, match[0] - EXCERPT / 6), EXCERPT);
  return (entry.failure?.reason ?? (entry.passage || repliesIn(entry)[0]?.text) ?? "").slice(0, EXCERPT);
}

function matchingSearch() {
  const query = $("search").value.trim();
  // A whole name means that one alone, though longer ones begin with it.
  if (byName.has(query)) return [byName.get(query)];
  const patterns = searched();
  if (!patterns.length) return entries;
  // Only a whole part of a name matches, or "1" would find every first round.
  const isNamed = (entry, pattern) => [entry.method, entry.scenario, `${entry.method}/${entry.scenario}`]
    .some((part) => part.match(pattern)?.[0] === part);
  return entries.filter((entry) =>
    patterns.every((pattern) => pattern.test(entry.said ??= conversation(entry)) || isNamed(entry, pattern)));
}

function row(entry) {
  const probability = $("sort").value === "geometric" && entry.geometric !== null
    && `a typical token is ${entry.geometric.toFixed(0)}% likely`;
  const link = element("a", "",
    element("b", "", entry.habit ? "" : scoreOf(entry)),
    element("span", "quiet", [nameOf(entry), facts(entry), probability].filter(Boolean).join(" · "), element("em", "")),
    prose("excerpt", ...marker(excerpt(entry))()));
  link.href = `#${new URLSearchParams({ open: nameOf(entry) })}`;
  return element("li", "", link);
}

// Fills the list, and gives all the entries that belong in it.
function list({ rows, scenario }) {
  const [method, least, show] = [$("method").value, +$("least").value, $("show").value];
  const matching = matchingSearch().filter((entry) =>
    (!method || entry.method === method) && (!scenario || entry.scenario === scenario) && (entry.score ?? 0) >= least);
  const found = matching.filter(SHOWN[show]).sort(ORDERS[$("sort").value]);

  const findings = found.filter(isFinding).length;
  const what = findings && findings === found.length ? counted(findings, "finding")
    : `${counted(found.length, "conversation")}, with ${counted(findings, "finding")}`;
  $("count").textContent = `${what}${scenario ? ` in scenario ${scenario}` : ""}.`;
  const hidden = matching.length - found.length;
  $("widen").hidden = !(scenario || hidden);
  $("widen").textContent = scenario ? "Show every scenario" : `Show ${counted(hidden, "other conversation")} too`;
  const shown = +rows || PAGE;
  $("more").hidden = found.length <= shown;
  $("list").replaceChildren(...found.slice(0, shown).map(row));
  return found;
}

// In place, so that the focus can go back to the row that was opened.
function showMarks(found) {
  $("list").querySelectorAll("em").forEach((badge, place) => {
    const verdict = verdictOn(found[place]);
    badge.textContent = verdict && ` · you marked the judge ${verdict}`;
  });
}
