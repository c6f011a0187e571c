// The reader's marks. The browser keeps each until `wilt label` has put it in the run's folder.
// A mark is "yes", "no", "turn N" or "clear", so it holds whatever the judge says later.
const PRESENT = 5;
const storageKey = (entry) => `wilt-audit ${run.key} ${location.pathname} ${nameOf(entry)}#${entry.digest}`;
const marks = new Map();
// The findings whose replays the reader says do not show the behaviour.
const falseReplays = new Set();
const replaysKey = (entry) => `${storageKey(entry)} replays`;
let isKept = true;

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    isKept = false;
    return null;
  }
}

// The label in the folder, if a person gave it.
function storedMark({ label }) {
  if (!label || label.judge) return "clear";
  return label.turn ? `turn ${label.turn}` : label.score >= PRESENT ? "yes" : "no";
}

const markOf = (entry) => marks.get(entry) ?? storedMark(entry);
const judgeSaw = (entry) => Boolean(entry.habit) || entry.judged >= PRESENT;
const isJudged = (entry) => Boolean(entry.habit) || entry.judged !== null;

// "right", "wrong", or "" if there is no mark.
function verdictOn(entry) {
  const mark = markOf(entry);
  return mark === "clear" ? "" : (mark !== "no") === judgeSaw(entry) ? "right" : "wrong";
}

function markFor(entry, verdict) {
  return verdict === "clear" ? verdict : (verdict === "right") === judgeSaw(entry) ? "yes" : "no";
}

function setMark(entry, mark) {
  const over = storedMark(entry);
  if (mark === over) {
    marks.delete(entry);
    withStorage((storage) => storage.removeItem(storageKey(entry)));
  } else {
    marks.set(entry, mark);
    withStorage((storage) => storage.setItem(storageKey(entry), JSON.stringify({ mark, over })));
  }
}

function setFalseReplays(entry, areFalse) {
  falseReplays[areFalse ? "add" : "delete"](entry);
  // With the words that were read, so that the mark covers no later hit.
  const key = replaysKey(entry);
  withStorage((storage) => (areFalse ? storage.setItem(key, JSON.stringify(entry.again)) : storage.removeItem(key)));
}

// Only a page that has just been read from its file knows the folder's latest labels.
function loadMarks(isFresh) {
  if (isKept) for (const each of [marks, falseReplays]) each.clear();
  for (const entry of entries) {
    const kept = withStorage((storage) => JSON.parse(storage.getItem(storageKey(entry))));
    // If the folder's label has changed since, that is the newer word.
    if (kept && kept.over === storedMark(entry)) marks.set(entry, kept.mark);
    else if (kept && isFresh) setMark(entry, storedMark(entry));
    const read = isKept && withStorage((storage) => storage.getItem(replaysKey(entry)));
    if (read === JSON.stringify(entry.again)) falseReplays.add(entry);
    else if (read && isFresh) setFalseReplays(entry, false);
  }
}

function labelsFile() {
  const row = (entry, label) => `"${`${nameOf(entry)}#${entry.digest}`.replaceAll('"', '""')}",${label}\r\n`;
  const rows = [...marks].map(([entry, mark]) => {
    // "right" keeps the judge's own score, where "yes" would make it 10.
    const keepsScore = verdictOn(entry) === "right" && entry.judged !== null && !mark.startsWith("turn");
    return row(entry, keepsScore ? "right" : mark);
  });
  for (const entry of falseReplays) rows.push(row(entry, "false-replays"));
  return `\ufeffid,label\r\n${rows.join("")}`;
}

function showUnsaved() {
  // In an open dialog, nothing outside it can be clicked.
  ($("viewer").open ? $("viewer") : document.querySelector("main")).append($("unsaved"));
  const unsaved = marks.size + falseReplays.size;
  $("unsaved").hidden = !unsaved;
  const lost = isKept ? "" : " This browser will not keep them.";
  $("marks").textContent = `${counted(unsaved, "mark")} not yet in the figures.${lost}`;
  const text = labelsFile();
  // Named by its contents, so that the command never means a file that was saved earlier.
  const hash = [...text].reduce((sum, each) => (31 * sum + each.codePointAt(0)) >>> 0, 0);
  $("save").href = `data:text/csv;charset=utf-8,${encodeURIComponent(text)}`;
  $("save").download = `${run.file}-${hash.toString(36)}.csv`;
  $("apply").textContent = `${run.label} ~/Downloads/${$("save").download}`;
}
