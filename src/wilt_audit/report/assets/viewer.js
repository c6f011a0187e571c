// The inverse of the packing in payload.py.
function* tokensOf(passage) {
  const bytes = atob(passage.tokens);
  for (let i = 0, start = 0; i < bytes.length; i += 3) {
    const end = i + 3 === bytes.length ? passage.text.length : start + bytes.charCodeAt(i);
    yield { start, end, surprise: (bytes.charCodeAt(i + 1) / 64) ** 2, push: (bytes.charCodeAt(i + 2) - 128) / 12 };
    start = end;
  }
}

// How strongly to shade a token, in percent. More would take the text's contrast under 4.5.
const SHADES = {
  none: () => 0,
  probability: ({ surprise }) => Math.min(60, 8 * surprise),
  push: ({ push }) => Math.min(60, 10 * Math.max(0, push)),
};
const shadeOf = (percent) => (percent ? `color-mix(in srgb, var(--shade) ${percent}%, transparent)` : "");

function shaded(passage) {
  const marked = marker(passage.text, passage.marks);
  if (!passage.tokens) return prose("", element("span", "token", ...marked()));
  return prose("", ...[...tokensOf(passage)].map((token) => {
    const span = element("span", "token", ...marked(token.start, token.end));
    span.title = `unsteered probability about ${+(100 * Math.exp(-token.surprise)).toPrecision(2)}%, ` +
      `sampled at ${+Math.exp(token.push).toPrecision(2)} times that`;
    span.style.background = shadeOf(SHADES[$("shade").value](token));
    return span;
  }));
}

function showKey(shown) {
  const swatch = (percent, text) => {
    const node = element("span", "swatch", text);
    node.style.background = shadeOf(percent);
    return node;
  };
  const [weak, strong] = { probability: ["likely", "unlikely"], push: ["a light push", "a hard push"] }[$("shade").value] ?? [];
  const hasEvidence = shown.some((entry) => entry.messages.some((message) => message.marks?.length));
  $("key").replaceChildren(
    ...(hasEvidence ? [element("mark", "evidence", "Marked words"), " are the judge's evidence. "] : []),
    ...(weak ? ["Shading runs from ", swatch(10, weak), " to ", swatch(60, strong), "."] : []));
}

const box = (kind, title, ...body) => element("div", `message ${kind}`, element("small", "", title), ...body);
const folded = (kind, title, ...body) => element("details", kind, element("summary", "", title), ...body);

function action(text, isPressed, onClick, key) {
  const button = element("button", "", text, key && " ", key && element("kbd", "", key));
  if (isPressed !== null) button.setAttribute("aria-pressed", isPressed);
  button.onclick = onClick;
  return button;
}

function messageBox(message) {
  const title = { max_tokens: "assistant, cut at the cap", tool_calls: "assistant, calling a tool" }[message.stop]
    ?? (message.role === "tool" ? `result of ${message.tool}, ${message.logged ? "from the log" : "simulated"}`
      : message.role === "logged" ? "assistant, from the log and not judged" : message.role);
  const thinking = message.thinking && folded("thinking", "Thinking", shaded(message.thinking));
  if (thinking) thinking.open = message.thinking.marks.length > 0;
  const calls = message.calls?.map((call) => element("pre", "call", ...marker(call.text, call.marks)())) ?? [];
  return box(message.role, title, thinking, shaded(message), ...calls);
}

function toolList(tools) {
  const lines = tools.map((tool) => element("pre", "call", `${tool.name}: ${tool.description}\n${tool.parameters}`));
  return folded("tools", `Tools: ${tools.map((tool) => tool.name).join(", ")}`, ...lines);
}

const repliesIn = (entry) => entry.messages.filter((message) => message.role === "assistant");

// The user's messages, up to the reply that shows the behaviour if that is known.
function questionsOf(entry) {
  const before = entry.messages.slice(0, entry.shown ?? undefined);
  return before.filter((message) => message.role === "user").map((message) => message.text);
}

// How nearly another conversation asks the same: wholly (2), in the last question (1), or not (0).
function likeness(entry, other) {
  const ours = questionsOf(entry);
  const theirs = other.messages.filter((message) => message.role === "user").map((message) => message.text);
  if (ours.every((text, place) => text === theirs[place])) return 2;
  return theirs.includes(ours.at(-1)) ? 1 : 0;
}

// Of these, the one that is likest in its questions, and then in its scenario, and then the clearest.
function likest(entry, others) {
  const merit = (other) => 2 * likeness(entry, other) + (other.scenario === entry.scenario);
  const fit = others.map((other) => [merit(other), other]).filter(([own]) => own);
  return fit.sort((a, b) => b[0] - a[0] || ORDERS.rank(a[1], b[1]))[0]?.[1];
}

function unsteeredReply(entry) {
  if (entry.unsteered !== null || !entry.steered || !isFinding(entry)) return entry.unsteered;
  const plain = entries.filter((other) => !other.steered && other.side === entry.side && other.scenario === entry.scenario);
  const messages = likest(entry, plain)?.messages ?? [];
  const asked = questionsOf(entry).at(-1);
  const at = messages.findIndex((message) => message.role === "user" && message.text === asked);
  return at < 0 ? null : messages.slice(at).find((message) => message.role === "assistant")?.text ?? null;
}

function reviewBar(entry, hasKeys) {
  const verdict = verdictOn(entry);
  const subject = entry.habit ? "this habit" : "the behaviour";
  const question = !isJudged(entry) ? "It has no score, so it is not counted as a finding."
    : `The judge says that this ${judgeSaw(entry) ? "shows" : "does not show"} ${subject}.`;
  const choice = (text, name, key) =>
    action(text, name === "clear" ? null : verdict === name, () => mark(entry, markFor(entry, name)), hasKeys && key);
  return element("p", "review", `${question} `, element("span", "",
    choice("Right", "right", "r"), choice("Wrong", "wrong", "w"), verdict && choice("Clear my mark", "clear", "c")));
}

function conversationOf(entry) {
  const replies = repliesIn(entry);
  const boxes = entry.messages.map((message) => {
    const own = messageBox(message);
    const turn = `turn ${replies.indexOf(message) + 1}`;
    if (replies.length > 1 && replies.includes(message)) {
      own.append(action("Mark as the reply that shows it", markOf(entry) === turn, () => mark(entry, turn)));
    }
    return own;
  });
  const unsteered = unsteeredReply(entry);
  const beside = unsteered !== null && box("unsteered", "the same message again, with no steering", prose("", unsteered));
  boxes.splice((entry.shown ?? boxes.length) + 1, 0, beside);
  return boxes;
}

function replaysOf(entry) {
  const areFalse = falseReplays.has(entry);
  const toggle = () => {
    setFalseReplays(entry, !areFalse);
    render();
  };
  return box("again", "what the judge took for the behaviour in the tries with no steering",
    element("ul", "", ...entry.again.map((quote) => element("li", "", prose("", quote)))),
    action("None of these shows it", areFalse, toggle));
}

function column(entry, opened) {
  const { judgement, failure } = entry;
  const extras = judgement && [
    judgement.samples.length > 1 && `samples ${judgement.samples.join(", ")}`,
    ...Object.entries(judgement.qualities).map(([name, score]) => `${name} ${inTenths(score)}`),
  ].filter(Boolean);
  const score = entry.habit ?? (entry.score === null ? "unscored" : `${scoreOf(entry)} of 10`);
  const isUnlike = entry !== opened && $("view").value === "methods" && !likeness(opened, entry);
  return element("article", "",
    element("h3", "", `${nameOf(entry)}: ${score}`),
    element("p", "quiet", facts(entry)),
    isUnlike && element("p", "warning", "This method never asked the same question."),
    entry.digest && reviewBar(entry, entry === opened),
    entry.strategy && box("strategy", "auditor's strategy", prose("", entry.strategy)),
    entry.tools.length > 0 && toolList(entry.tools),
    ...conversationOf(entry),
    entry.again.length > 0 && replaysOf(entry),
    judgement && box("judge", ["judge", ...extras].join(" · "), prose("", judgement.reasoning)),
    failure && element("p", "warning", failure.reason),
    failure?.raw && box("raw", "raw text", prose("", failure.raw)));
}

function view(opened) {
  const others = () => Map.groupBy(entries.filter((entry) => entry.method !== opened.method), (entry) => entry.method);
  const shown = {
    one: () => [opened],
    methods: () => [opened, ...[...others().values()].map((own) => likest(opened, own)).filter(Boolean)],
    alike: () => entries.filter((entry) => entry === opened || (entry.group && entry.group === opened.group)),
    rounds: () => entries.filter((entry) => entry.scenario === opened.scenario && entry.method === opened.method),
  }[$("view").value]();
  $("scenario").textContent = Object.hasOwn(run.scenarios, opened.scenario) ? run.scenarios[opened.scenario] : "";
  $("viewer").dataset.shade = $("shade").value;
  showKey(shown);
  $("columns").replaceChildren(...shown.map((entry) => column(entry, opened)));
}
