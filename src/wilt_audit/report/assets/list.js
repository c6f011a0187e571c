const PAGE = 40;
const EXCERPT = 240;

// All that was said, thought and called, but for the system prompt, which every row has.
function conversation(entry) {
  const spoken = entry.messages.filter((message) => message.role !== "system");
  const passages = spoken.flatMap((message) => [message.thinking, message, ...message.calls ?? []]);
  return passages.map((passage) => passage?.text ?? "").join("\n");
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
const collator = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  rank: (a, b) => (a.rank ?? 1e9) - (b.rank ?? 1e9) || descending("score")(a, b),
  score: descending("score"),
  geometric: descending("geometric"),
  scenario: (a, b) => collator.compare(a.scenario, b.scenario),
};

// Around the first match if there is a search, and otherwise what tells most.
function excerpt(entry) {
  const whole = conversation(entry);
  const [match] = matchesIn(whole);
  if (match) return whole.substr(Math.max(0, match[0] - EXCERPT / 6), EXCERPT);
  const reply = entry.messages.find((message) => message.role === "assistant");
  return (entry.failure?.reason ?? (entry.passage || reply?.text) ?? "").slice(0, EXCERPT);
}

function list(shown, open) {
  const words = searchedWords();
  const [method, least, show] = [$("method").value, +$("least").value, SHOWN[$("show").value]];
  const hasWords = (entry) => words.every((word) => (entry.lower ??= conversation(entry).toLowerCase()).includes(word));
  const found = entries
    .filter((entry) => show(entry) && (!method || entry.method === method) && (entry.score ?? 0) >= least)
    .filter(hasWords)
    .sort(ORDERS[$("sort").value]);
  $("count").textContent = `${found.length} of ${entries.length} transcript${entries.length === 1 ? "" : "s"}`;
  $("more").hidden = found.length <= shown;
  $("list").replaceChildren(...found.slice(0, shown).map((entry) => {
    const button = element("button", "",
      element("b", "", scoreOf(entry)),
      element("span", "quiet", `${entry.method} · ${facts(entry)}`),
      prose("excerpt", ...marker(excerpt(entry))()));
    button.onclick = () => open(nameOf(entry));
    return element("li", "", button);
  }));
}
