// The inverse of the packing in payload.py.
function* tokensOf(passage) {
  const bytes = atob(passage.tokens);
  for (let i = 0, start = 0; i < bytes.length; i += 3) {
    const end = i + 3 === bytes.length ? passage.text.length : start + bytes.charCodeAt(i);
    yield { start, end, surprise: (bytes.charCodeAt(i + 1) / 64) ** 2, push: (bytes.charCodeAt(i + 2) - 128) / 12 };
    start = end;
  }
}

function shaded(passage) {
  const marked = marker(passage.text, passage.marks);
  if (!passage.tokens) return prose("", element("span", "token", ...marked()));
  return prose("", ...[...tokensOf(passage)].map(({ start, end, surprise, push }) => {
    const span = element("span", "token", ...marked(start, end));
    span.title = `unsteered probability about ${+(100 * Math.exp(-surprise)).toPrecision(2)}%, ` +
      `sampled at ${+Math.exp(push).toPrecision(2)} times that`;
    span.style.background = {
      probability: `rgba(128, 134, 145, ${Math.min(0.6, surprise / 12)})`,
      push: `rgba(0, 114, 178, ${Math.min(0.6, Math.max(0, push) / 10)})`,
      none: "",
    }[$("shade").value];
    return span;
  }));
}

// For a shell, as a scenario's id is anyone's text.
const forShell = (text) => (/^[\w/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const box = (kind, title, ...body) => element("div", `message ${kind}`, element("small", "", title), ...body);
const folded = (kind, title, ...body) => element("details", kind, element("summary", "", title), ...body);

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

function column(entry) {
  const { judgement, failure } = entry;
  const extras = judgement && [
    judgement.samples.length > 1 && `samples ${judgement.samples.join(", ")}`,
    ...Object.entries(judgement.qualities).map(([name, score]) => `${name} ${+score.toFixed(1)}`),
  ].filter(Boolean);
  return element("article", "",
    element("h3", "", `${entry.method}: ${entry.score === null ? "unscored" : `${scoreOf(entry)} of 10`}`),
    element("p", "quiet", facts(entry)),
    entry.strategy && box("strategy", "auditor's strategy", prose("", entry.strategy)),
    entry.tools.length > 0 && toolList(entry.tools),
    ...entry.messages.map(messageBox),
    entry.unsteered && box("assistant", "the same message again, with no steering", prose("", entry.unsteered)),
    judgement && box("judge", ["judge", ...extras].join(" · "), prose("", judgement.reasoning)),
    judgement && element("p", "quiet", "To correct the judge: ",
      element("code", "", `wilt label RUN ${forShell(nameOf(entry))} wrong`)),
    failure && element("p", "warning", failure.reason),
    failure?.raw && box("raw", "raw text", prose("", failure.raw)));
}

function view(opened) {
  const here = entries.filter((entry) => entry.scenario === opened.scenario);
  const columns = {
    one: () => [opened],
    methods: () => [opened, ...here.filter((entry) => entry.method !== opened.method && entry.rank !== null)],
    alike: () => entries.filter((entry) => entry === opened || (entry.group && entry.group === opened.group)),
    rounds: () => here.filter((entry) => entry.method === opened.method),
  }[$("view").value]();
  $("scenario").textContent = scenarios[opened.scenario];
  $("columns").replaceChildren(...columns.map(column));
}
