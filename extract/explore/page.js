"use strict";
// Every panel is drawn from `state`, which the address mirrors. The server keeps none of it.

const EDITED = "edited rules";
const termBoxes = [...byId("analogy").querySelectorAll("input")];
const panels = {
  analyse: { view: "analysis", error: "input-error", draw: drawAnalysis },
  analogy: { view: "analogy-result", error: "analogy-error", draw: drawAnalogy },
  score: { view: "scores", error: "scores-error", draw: drawScores },
};
const earlier = [];
let run, state, typingIn;

const rulesText = () => state.drafts[state.source] ?? run.texts[state.source];
// The switches act on the editor's text only while the scheme in use is that text.
const editorFactors = () => (state.scheme === (state.source in state.drafts ? EDITED : state.source) ? state.factors : null);

// Switched rules stand in the editor, but the typed ones stay behind them until a key is pressed.
function drawEditor() {
  const text = (editorFactors() && panels.score.switched) || rulesText();
  if (byId("rules").value !== text) byId("rules").value = text;
  byId("numbers").textContent = text.split("\n").map((_, n) => n + 1).join("\n") + "\n\n";
}

// Keystrokes in one box make one step to undo.
function change(changes, box = null) {
  if (box === null || box !== typingIn) earlier.push(state);
  typingIn = box;
  show({ ...state, ...changes });
}

function show(next) {
  state = next;
  history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(state))}`);
  const names = [...run.schemes, ...(state.source in state.drafts ? [EDITED] : [])];
  byId("scheme").replaceChildren(...names.map((name) => new Option(name, name, false, name === state.scheme)));
  const boxes = [[byId("input"), state.input], [byId("source"), state.source], ...termBoxes.map((box, n) => [box, state.terms[n] ?? ""])];
  for (const [box, value] of boxes) if (box.value !== value) box.value = value;
  byId("undo").disabled = !earlier.length;
  byId("reset").disabled = state.origin === null;
  byId("discard").disabled = !(state.source in state.drafts);
  const scheme = { scheme: state.scheme, rules: state.scheme === EDITED ? rulesText() : "", factors: state.factors };
  refresh("analyse", { ...scheme, input: state.input, origin: state.origin, host: state.host });
  if (run.analogy) refresh("analogy", { ...scheme, terms: state.terms });
  refresh("score", scheme);
  drawEditor();
}

// A panel is dimmed from the moment that it is out of date, and stays so after an error.
function refresh(action, body) {
  const panel = panels[action];
  const wanted = JSON.stringify(body);
  if (panel.wanted === wanted) return;
  panel.wanted = wanted;
  byId(panel.view).classList.add("stale");
  if (action === "score") byId("rules-note").textContent = panel.switched = "";
  clearTimeout(panel.timer);
  panel.timer = setTimeout(async () => {
    const answer = await post(action, body);
    if (panel.wanted !== wanted) return;
    const isInRules = /^the rules\b/.test(answer.error ?? "");
    showError(panel.error, isInRules && action !== "score" ? "The edited rules have a mistake." : answer.error);
    if (action === "score") showError("rules-error", state.scheme === EDITED ? answer.error : "");
    if (answer.error) return;
    panel.draw(answer);
    byId(panel.view).classList.remove("stale");
  }, typingIn === "rules" ? 400 : typingIn ? 120 : 0);
}

function bars(values, scale, name) {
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

// `own` is the vector whose output is the network's own, if there is one.
function drawVectors(id, { vectors, correct }, own) {
  const scale = vectors.flatMap((vector) => vector.values ?? []).reduce((a, b) => Math.max(a, Math.abs(b)), 1e-9);
  const figures = vectors.map((vector) => {
    const figure = element("figure", "", element("figcaption", "", vector.name));
    figure.append(vector.values ? bars(vector.values, scale, vector.name) : element("p", "note", `Not known: ${vector.why}.`));
    if (vector.output === null) return figure;
    const tags = [];
    const tag = (good, yes, no) => tags.push(element("span", `tag ${good ? "good" : "bad"}`, good ? `✓ ${yes}` : `✗ ${no}`), " ");
    if (correct !== null) tag(vector.output === correct, "correct", "not correct");
    if (own?.output != null && vector !== own && own.output !== correct) tag(vector.output === own.output, "as the network", "unlike the network");
    figure.append(element("p", "example", ...tags, vector.output || "(nothing)"));
    return figure;
  });
  byId(id).replaceChildren(...figures);
}

function drawTree(node, words, colours) {
  if (node.children) {
    const children = element("div", "children", ...node.children.map((child) => drawTree(child, words, colours)));
    return element("div", "node", element("div", "label", node.label), children);
  }
  const { word, role, choices } = words[node.position];
  const changed = state.origin !== null && state.origin.split(" ")[node.position] !== word;
  const button = element("button", `${role ? `c${colours.indexOf(role) % 10}` : ""} ${changed ? "changed" : ""}`, word, element("small", "", role || "–"));
  Object.assign(button, { disabled: !choices.length, id: `word-${node.position}`, title: `role ${role}` });
  button.onclick = () => offerSwaps(words, node.position);
  return button;
}

function offerSwaps(words, position) {
  const tokens = words.map((entry) => entry.word);
  const buttons = words[position].choices.map((choice) => {
    const button = element("button", "", choice);
    button.onclick = () => {
      panels.analyse.focus = `word-${position}`;
      change({ origin: state.origin ?? tokens.join(" "), input: tokens.with(position, choice).join(" ") });
    };
    return button;
  });
  byId("choices").replaceChildren(`Swap ${tokens[position]} for: `, ...buttons);
  buttons[0].focus();
}

function drawAnalysis(answer) {
  const { words, correct, vectors: [real, closed] } = answer;
  byId("tree").replaceChildren(drawTree(answer.tree, words, [...new Set(words.map(({ role }) => role))]));
  byId(panels.analyse.focus)?.focus();
  panels.analyse.focus = null;
  byId("choices").replaceChildren();
  byId("host-label").hidden = answer.host === null;
  byId("host").replaceChildren(...words.map(({ word }, n) => new Option(`${n + 1}: ${word}`, n, false, n === answer.host)));
  Object.assign(byId("edit"), { textContent: answer.edit, hidden: !answer.edit });
  const said = correct === null ? [] : [`The correct output is ${correct}.`];
  if (real.output !== null && correct !== null && real.output !== correct) said.push("The network itself gets it wrong.");
  if (real.output !== null && closed.output !== null) {
    said.push(`The real encoding and the closed form, which is the sum of the words' vectors, ${real.output === closed.output ? "agree" : "disagree"}.`);
  }
  byId("outcome").textContent = said.join(" ");
  drawVectors("vectors", answer, real);
  const rows = words.map(({ word, role, rule, unseen }) => {
    const flag = unseen ? element("span", "tag bad", "unseen in training") : "";
    return element("tr", "", element("td", "", word), element("td", "", role, " ", flag), element("td", "", rule || "This scheme has no rules."));
  });
  byId("words").replaceChildren(...rows);
}

function drawAnalogy(answer) {
  const { predicted, left_over: leftOver, vectors: [sum, fourth] } = answer;
  let said = `Under ${state.scheme}, these bindings are left over from a − b + c:`;
  if (predicted !== null) {
    const holds = sum.output === (answer.correct ?? fourth.output);
    const outcome = sum.output === null ? "" : holds ? "The analogy holds: a − b + c decodes to the output for d. " : "The analogy fails: a − b + c does not decode to the output for d. ";
    said = outcome + (predicted
      ? `Under ${state.scheme}, the bindings cancel exactly, so it should hold.`
      : `Under ${state.scheme}, the bindings do not cancel exactly${holds && sum.output !== null ? ", so the network tolerates more than the scheme promises" : ""}. Left over from a − b + c − d:`);
  }
  byId("prediction").textContent = said;
  const terms = leftOver.map(([word, role, count]) => `${count < 0 ? "−" : "+"} ${Math.abs(count) > 1 ? `${Math.abs(count)} × ` : ""}${word} as ${role}`);
  Object.assign(byId("left-over"), { textContent: terms.join("\n") || "none", hidden: predicted === true });
  drawVectors("analogy-vectors", answer, fourth);
}

function drawScores({ figures, factors, note, switched }) {
  panels.score.switched = switched;
  drawEditor();
  byId("figures").replaceChildren(...Object.entries(figures).map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
  const focused = document.activeElement.value;
  const boxes = factors.map(({ name, is_own: isOwn }) => Object.assign(element("input", ""), { type: "checkbox", value: name, checked: state.factors?.includes(name) ?? isOwn }));
  const labels = boxes.map((box, n) => element("label", "", box, " ", element("code", "", box.value), `: ${factors[n].about}`));
  const hadFocus = byId("factors").contains(document.activeElement);
  byId("factors").replaceChildren(element("legend", "", "Factors: switch one to see the scores change"), ...labels);
  if (hadFocus) boxes.find((box) => box.value === focused)?.focus();
  byId("factors").hidden = !factors.length;
  const scores = ["R²", "Substitution"].map((name) => `${name} ${figures[name]}`).join(", ");
  byId("rules-note").textContent = state.scheme === EDITED ? `Your edits: ${scores}. ${note}` : "";
}

async function download() {
  const answer = await post("file", { rules: rulesText(), factors: editorFactors() });
  showError("rules-error", answer.error);
  if (answer.error) return;
  const href = URL.createObjectURL(new Blob([answer.text], { type: "text/plain" }));
  Object.assign(element("a", ""), { href, download: state.source.replace(".rules", ".edited.rules") }).click();
}

// An address may be cut short, or come from another run.
function fromAddress() {
  const source = Object.keys(run.texts)[0];
  const fresh = { scheme: source, source, drafts: {}, factors: null, input: run.input, origin: null, host: null, terms: run.analogy ?? [] };
  try {
    const given = { ...fresh, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
    const known = given.source in run.texts && (run.schemes.includes(given.scheme) || given.source in given.drafts);
    return known && Array.isArray(given.terms) && typeof (given.drafts[given.source] ?? "") === "string" ? given : fresh;
  } catch {
    return fresh;
  }
}

async function start() {
  run = await post("start", {});
  if (run.error) return showError("input-error", run.error);
  byId("title").textContent = `${run.title}.`;
  byId("missing").textContent = run.missing;
  byId("analogy-section").hidden = !run.analogy;
  Object.keys(run.texts).forEach((name) => byId("source").add(new Option(name)));

  const withSource = (source, drafts) => ({ source, drafts, scheme: source in drafts ? EDITED : source, factors: null });
  const terms = () => ({ terms: termBoxes.map((box) => box.value) });
  byId("input").oninput = ({ target }) => change({ input: target.value, origin: null }, "input");
  byId("host").onchange = ({ target }) => change({ host: Number(target.value) });
  byId("scheme").onchange = ({ target }) => change({ scheme: target.value, factors: null });
  byId("factors").onchange = () => change({ source: state.scheme in run.texts && !(state.scheme in state.drafts) ? state.scheme : state.source, factors: [...byId("factors").querySelectorAll(":checked")].map((box) => box.value) });
  byId("analogy").oninput = () => change(terms(), "terms");
  byId("analogy").onsubmit = (event) => (event.preventDefault(), change(terms()));
  byId("source").onchange = ({ target }) => change(withSource(target.value, state.drafts));
  byId("rules").oninput = ({ target }) => change(withSource(state.source, { ...state.drafts, [state.source]: target.value }), "rules");
  byId("rules").onscroll = ({ target }) => (byId("numbers").scrollTop = target.scrollTop);
  byId("discard").onclick = () => change(withSource(state.source, Object.fromEntries(Object.entries(state.drafts).filter(([name]) => name !== state.source))));
  byId("download").onclick = download;
  byId("reset").onclick = () => change({ input: state.origin, origin: null });
  byId("undo").onclick = () => ((typingIn = null), show(earlier.pop()));
  addEventListener("hashchange", () => change(fromAddress()));
  show(fromAddress());
}

start();
