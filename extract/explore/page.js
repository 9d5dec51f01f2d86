"use strict";
// Every panel is drawn from `state`, which the address mirrors. The server keeps none of it.

const PAUSE = 1000; // Milliseconds without a keystroke that end a step to undo.
const termBoxes = [...byId("analogy").querySelectorAll("input")];
const analyse = panel("analyse", "analysis", drawAnalysis, errorReporter("input-error"));
const analogy = panel("analogy", "analogy-result", drawAnalogy, errorReporter("analogy-error"));
const score = panel("score", "figures", drawScores, (error) => {
  errorReporter("scores-error")(error);
  showError("rules-error", error, isInRules(error) ? null : retry);
  if (error && !scored) byId("figures").replaceChildren(); // They still say "Scoring …".
  if (error) byId("rules").readOnly = false; // No switched text will come, and the mistake may be in the editor.
});
const undoStack = [], redoStack = [];
let run, state, typing; // The answer to "start"; what the user has chosen; the latest keystroke.
let analysed, scored; // The latest answers, each with what it was `asked`.
let picked; // The position of the word whose swaps are offered.

const retry = () => show(state);
const isInRules = (error) => /^the rules\b/.test(error ?? "");
const wordsOf = (text) => text.trim().split(/\s+/);
const schemeAsked = () => ({ scheme: state.scheme, rules: state.drafts[state.scheme] ?? null, factors: state.factors[state.scheme] ?? null });
const isCurrentFor = (answer, keys) => answer && keys.every((key) => JSON.stringify(answer.asked[key]) === JSON.stringify(schemeAsked()[key]));
// Make the change that sets this scheme's entry in `drafts` or `factors`. Undefined removes it.
const forScheme = (key, value) => ({ [key]: { ...state[key], [state.scheme]: value } });

function errorReporter(id) {
  return (error) => (isInRules(error) ? showError(id, "The edited rules have a mistake. See below the editor.") : showError(id, error, retry));
}

function commit(changes) {
  typing = null;
  undoStack.push(state);
  redoStack.length = 0;
  show({ ...state, ...changes });
}

// Keystrokes make one step to undo, until a pause or a move to another line or box.
function commitKeystroke(box, changes, delay) {
  const now = { box, line: box.value.slice(0, box.selectionStart).split("\n").length, time: Date.now() };
  if (!(typing?.box === box && typing.line === now.line && now.time - typing.time < PAUSE)) undoStack.push(state);
  typing = now;
  redoStack.length = 0;
  show({ ...state, ...changes }, delay);
}

function moveInHistory(from, to) {
  if (!from.length) return;
  typing = null;
  to.push(state);
  show(from.pop());
}

// Set a box's text. The cursor goes to the first changed character, not to the end as it would by default.
function fill(box, text) {
  const old = box.value;
  if (old === text) return;
  let at = 0;
  while (old[at] === text[at]) at++;
  box.value = text;
  if (box === document.activeElement) box.setSelectionRange(at, at);
}

// Make `next` the state, and bring every panel up to date with it.
function show(next, delay = 0) {
  state = next;
  keep(state);
  const scheme = schemeAsked();
  const isEdited = (name) => (state.drafts[name] ?? state.factors[name]) != null;
  for (const option of byId("scheme").options) option.text = option.value + (isEdited(option.value) ? " (edited)" : "");
  byId("scheme").value = state.scheme;
  byId("about").textContent = run.schemes[state.scheme] + (isEdited(state.scheme) ? " You have edited it." : "");
  fill(byId("input"), state.input);
  termBoxes.forEach((box, n) => fill(box, state.terms[n] ?? ""));
  byId("undo").disabled = !undoStack.length;
  byId("redo").disabled = !redoStack.length;
  byId("reset").disabled = state.origin === null;
  byId("discard").disabled = !isEdited(state.scheme);
  analyse({ ...scheme, input: state.input, origin: state.origin, host: state.host }, delay);
  if (run.analogy) analogy({ ...scheme, terms: state.terms }, delay);
  score(scheme, delay);
  drawPicker();
  drawRules();
}

// The editor shows the rules with the factors switched. The draft in `state` stays as typed until the next keystroke.
function drawRules() {
  const { rules, factors } = schemeAsked();
  const isScored = isCurrentFor(scored, ["scheme", "rules", "factors"]);
  const text = isScored ? scored.text : rules ?? run.texts[state.scheme] ?? "";
  byId("no-rules").hidden = state.scheme in run.texts;
  byId("editing").hidden = !(state.scheme in run.texts);
  fill(byId("rules"), text);
  byId("numbers").textContent = text.split("\n").map((_, n) => n + 1).join("\n") + "\n\n";
  // Typing before the switched text arrives would silently switch the factors back.
  byId("rules").readOnly = factors !== null && !isScored;
  const compared = (name) => `${name} ${scored.figures[name]} (was ${scored.was[name]})`;
  const edits = isScored && scored.was ? `Your edits: ${["R²", "Substitution"].filter((name) => name in scored.figures).map(compared).join(", ")}. ` : "";
  byId("rules-note").textContent = isScored ? edits + scored.idle : "";
  byId("factors").inert = !isCurrentFor(scored, ["scheme", "rules"]);
  if (byId("factors").inert) return;
  byId("factors").querySelectorAll("input").forEach((box, n) => (box.checked = factors?.includes(box.value) ?? scored.factors[n].is_own));
}

function linkToEditorLine(number) {
  const onclick = (event) => {
    event.preventDefault();
    const box = byId("rules"), lines = box.value.split("\n");
    const end = lines.slice(0, number).join("\n").length;
    box.focus();
    box.setSelectionRange(end - lines[number - 1].length, end);
    box.scrollTo(0, (box.scrollHeight * (number - 4)) / lines.length);
  };
  return Object.assign(element("a", "", `Line ${number}`), { href: location.hash, onclick });
}

function barChart(values, scale, name) {
  const canvas = element("canvas", "");
  Object.assign(canvas, { width: 800, height: 120, role: "img", ariaLabel: `${name}: a bar for each number` });
  const pen = canvas.getContext("2d");
  const step = canvas.width / values.length;
  values.forEach((value, index) => {
    pen.fillStyle = value > 0 ? "#0072B2" : "#E69F00";
    pen.fillRect(index * step, 60, Math.max(1, step * 0.8), (-58 * value) / scale);
  });
  return canvas;
}

// Draw vectors on one scale, with their outputs. `real`, if given, has the network's own output.
function drawVectors(id, { vectors, correct }, real) {
  const scale = vectors.flatMap((vector) => vector.values ?? []).reduce((a, b) => Math.max(a, Math.abs(b)), 1e-9);
  const figures = vectors.map((vector) => {
    const figure = element("figure", "", element("figcaption", "", vector.name));
    figure.append(vector.values ? barChart(vector.values, scale, vector.name) : element("p", "note", `Not known: ${vector.why}.`));
    if (vector.output === null) return figure;
    const tags = [];
    const tag = (good, yes, no) => tags.push(element("span", `tag ${good ? "good" : "bad"}`, good ? `✓ ${yes}` : `✗ ${no}`), " ");
    if (correct !== null) tag(vector.output === correct, "correct", "not correct");
    if (real?.output != null && vector !== real && real.output !== correct) tag(vector.output === real.output, "as the network", "unlike the network");
    figure.append(element("p", "example", ...tags, vector.output || "(nothing)"));
    return figure;
  });
  byId(id).replaceChildren(...figures);
}

function drawTree(node) {
  if (node.children) return element("div", "node", element("div", "label", node.label), element("div", "children", ...node.children.map(drawTree)));
  const button = element("button", "", element("span", ""), element("small", ""));
  return Object.assign(button, { id: `word-${node.position}`, onclick: () => pick(node.position) });
}

function pick(position) {
  picked = position;
  drawPicker();
  byId("choices").querySelector("button").focus();
}

function swap(position, word) {
  const words = wordsOf(state.input);
  const origin = state.origin ?? words.join(" ");
  const input = words.with(position, word).join(" ");
  picked = null;
  commit({ input, origin: input === origin ? null : origin });
  byId(`word-${position}`).focus();
}

// Draw the parse tree and the swaps on offer. Swaps show at once, but typing makes the tree inert.
function drawPicker() {
  const start = ({ origin, input }) => wordsOf(origin ?? input).join(" ");
  const words = wordsOf(state.input), origin = wordsOf(start(state));
  const isCurrent = analysed && start(analysed.asked) === start(state) && analysed.words.length === words.length;
  byId("picker").inert = !isCurrent;
  if (!isCurrent) picked = null;
  const offered = picked === null ? [] : [analysed.words[picked].word, ...analysed.words[picked].choices].filter((word) => word !== words[picked]).sort();
  const choice = (word) => Object.assign(element("button", "", word), { onclick: () => swap(picked, word) });
  rebuild("choices", [words[picked], offered], () => (offered.length ? [`Swap ${words[picked]} for: `, ...offered.map(choice)] : []));
  if (!isCurrent) return;
  rebuild("tree", analysed.tree, () => [drawTree(analysed.tree)]);
  const roles = [...new Set(analysed.words.map(({ role }) => role))];
  analysed.words.forEach(({ role, choices }, n) => {
    const button = byId(`word-${n}`), colour = role ? `c${roles.indexOf(role) % 10}` : "";
    Object.assign(button, { className: `${colour} ${words[n] === origin[n] ? "" : "changed"}`, disabled: !choices.length, ariaExpanded: n === picked });
    button.firstChild.textContent = words[n];
    button.lastChild.textContent = role || "–";
  });
}

function drawAnalysis(answer, asked) {
  analysed = { ...answer, asked };
  const { words, vectors: [real] } = answer;
  drawPicker();
  byId("host-label").hidden = byId("one-state").hidden = answer.host === null;
  rebuild("host", words.map(({ word }) => word), () => words.map(({ word }, n) => new Option(`${n + 1}: ${word}`, n)));
  byId("host").value = answer.host;
  byId("edit").textContent = answer.edit?.sum ?? "";
  byId("surgery-outcome").textContent = answer.edit?.said ?? "";
  byId("surgery").hidden = !answer.edit;
  byId("outcome").textContent = answer.said;
  drawVectors("vectors", answer, real);
  const rows = words.map(({ word, role, why, line, unseen }) => {
    const flag = unseen ? element("span", "tag bad", "unseen in training") : "";
    const link = line ? linkToEditorLine(line) : "";
    return element("tr", "", element("td", "", word), element("td", "", role, " ", flag), element("td", "", link, " ", why || run.schemes[asked.scheme]));
  });
  byId("words").replaceChildren(...rows);
}

function drawAnalogy(answer) {
  const { said, left_over: leftOver, vectors: [, fourth] } = answer;
  byId("prediction").textContent = said;
  const terms = leftOver.map(([word, role, count]) => `${count < 0 ? "−" : "+"} ${Math.abs(count) > 1 ? `${Math.abs(count)} × ` : ""}${word} as ${role}`);
  Object.assign(byId("left-over"), { textContent: terms.join("\n") || "none", hidden: fourth && !leftOver.length });
  drawVectors("analogy-vectors", answer, fourth);
}

function drawScores(answer, asked) {
  scored = { ...answer, asked };
  const { figures, was, factors } = answer;
  const before = (name) => (was?.[name] && was[name] !== figures[name] ? element("small", "", `was ${was[name]}`) : "");
  byId("figures").replaceChildren(...Object.keys(figures).map((name) => element("div", "", element("dt", "", name), element("dd", "", figures[name], before(name)))));
  const label = ({ name, about }) => element("label", "", Object.assign(element("input", ""), { type: "checkbox", value: name }), " ", element("code", "", name), `: ${about}`);
  rebuild("factors", factors, () => [element("legend", "", "Switch a factor to see the scores change"), ...factors.map(label)]);
  byId("factors").hidden = !factors.length;
  drawRules();
}

async function download() {
  const name = state.scheme.replace(".rules", ".edited.rules");
  const answer = await post("file", schemeAsked());
  showError("rules-error", answer.error, isInRules(answer.error) ? null : download);
  if (answer.error) return;
  const href = URL.createObjectURL(new Blob([answer.text], { type: "text/plain" }));
  Object.assign(element("a", ""), { href, download: name }).click();
}

function fromAddress() {
  const fresh = { scheme: Object.keys(run.texts)[0], drafts: {}, factors: {}, input: run.input, origin: null, host: null, terms: run.analogy ?? [] };
  return kept(fresh, ({ scheme, drafts, factors, input, origin, terms }) => {
    const texts = [input, origin ?? "", ...terms, ...Object.values(drafts)];
    return scheme in run.schemes && texts.every((text) => typeof text === "string") && Object.values(factors).every(Array.isArray);
  });
}

async function start() {
  run = await post("start", {});
  if (run.error) return showError("scores-error", run.error, start);
  byId("title").textContent = `${run.title}.`;
  byId("missing").textContent = run.missing;
  for (const part of document.querySelectorAll(".decodes")) part.hidden = Boolean(run.missing);
  byId("scores-note").textContent = run.scores_note;
  byId("analogy-section").hidden = !run.analogy;
  byId("no-rules").textContent = `This scheme has no rules to edit. Choose ${Object.keys(run.texts).join(" or ")} at the top.`;
  for (const name of Object.keys(run.schemes)) byId("scheme").add(Object.assign(new Option(name, name), { title: run.schemes[name] }));

  const withDraft = (text) => ({ ...forScheme("drafts", text === run.texts[state.scheme] ? undefined : text), ...forScheme("factors") });
  byId("input").oninput = ({ target }) => commitKeystroke(target, { input: target.value, origin: null }, 120);
  byId("host").onchange = ({ target }) => commit({ host: Number(target.value) });
  byId("scheme").onchange = ({ target }) => commit({ scheme: target.value });
  byId("factors").onchange = () => {
    const boxes = [...byId("factors").querySelectorAll("input")];
    const isOwn = boxes.every((box, n) => box.checked === scored.factors[n].is_own);
    commit(forScheme("factors", isOwn ? undefined : boxes.filter((box) => box.checked).map((box) => box.value)));
  };
  byId("analogy").oninput = ({ target }) => commitKeystroke(target, { terms: termBoxes.map((box) => box.value) }, 120);
  byId("analogy").onsubmit = (event) => {
    event.preventDefault();
    retry();
  };
  byId("rules").oninput = ({ target }) => commitKeystroke(target, withDraft(target.value), 400);
  byId("rules").onscroll = ({ target }) => (byId("numbers").scrollTop = target.scrollTop);
  byId("discard").onclick = () => commit(withDraft());
  byId("download").onclick = download;
  byId("reset").onclick = () => commit({ input: state.origin, origin: null });
  byId("undo").onclick = () => moveInHistory(undoStack, redoStack);
  byId("redo").onclick = () => moveInHistory(redoStack, undoStack);
  // The browser's own undo loses track of a box once the page has filled it.
  onkeydown = (event) => {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key)) return;
    event.preventDefault();
    byId(key === "y" || event.shiftKey ? "redo" : "undo").click();
  };
  onhashchange = () => commit(fromAddress());
  show(fromAddress());
}

start();
