"use strict";
// Users' text enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const latest = {};
let origin = null; // The input whose real encoding the swaps edit.
let host = null; // Where each word has a state: the word whose state is shown.
let texts = {};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Resolves to null after an error, and when a newer request of the same kind has been sent.
async function ask(action, body, errorId) {
  const ticket = (latest[action] = Symbol());
  let answer;
  try {
    const response = await fetch(`/api/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    answer = await response.json();
  } catch {
    answer = { error: "rolerules explore did not answer. Is it still running?" };
  }
  if (ticket !== latest[action]) return null;
  byId(errorId).textContent = answer.error ?? "";
  return answer.error ? null : answer;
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

function showVectors(id, { vectors, correct }, reference) {
  const scale = vectors.flatMap((vector) => vector.values ?? []).reduce((a, b) => Math.max(a, Math.abs(b)), 1e-9);
  const expected = correct ?? reference.output;
  const figures = vectors.map((vector) => {
    const figure = element("figure", "", element("figcaption", "", vector.name));
    if (!vector.values) figure.append(element("p", "note", "Not known: the run has no encoding of this input."));
    else figure.append(bars(vector.values, scale, vector.name));
    if (vector.output === null) return figure;
    const good = vector.output === expected;
    const standard = correct === null ? "the network's output" : "correct";
    const tag = element("span", `tag ${good ? "good" : "bad"}`, good ? `✓ ${standard}` : `✗ not ${standard}`);
    figure.append(element("p", "example", tag, " ", vector.output));
    return figure;
  });
  byId(id).replaceChildren(...figures);
}

function drawTree(node, words) {
  if (node.children) {
    const children = element("div", "children", ...node.children.map((child) => drawTree(child, words)));
    return element("div", "node", element("div", "label", node.label), children);
  }
  const { word, role, choices } = words[node.position];
  const changed = origin !== null && origin.split(" ")[node.position] !== word;
  const button = element("button", changed ? "changed" : "", word, element("small", "", role));
  Object.assign(button, { disabled: !choices.length, id: `word-${node.position}`, title: `role ${role}` });
  button.onclick = () => offerSwaps(words, node.position);
  return button;
}

function offerSwaps(words, position) {
  const buttons = words[position].choices.map((choice) => {
    const button = element("button", "", choice);
    button.onclick = async () => {
      const tokens = words.map((entry) => entry.word);
      origin ??= tokens.join(" ");
      tokens[position] = choice;
      byId("input").value = tokens.join(" ");
      await analyse();
      byId(`word-${position}`)?.focus();
    };
    return button;
  });
  byId("choices").replaceChildren(`Swap ${words[position].word} for: `, ...buttons);
  buttons[0].focus();
}

async function analyse() {
  const answer = await ask("analyse", { input: byId("input").value, scheme: byId("scheme").value, origin, host }, "input-error");
  byId("analysis").classList.toggle("stale", byId("input-error").textContent !== "");
  if (!answer) return;
  byId("tree").replaceChildren(drawTree(answer.tree, answer.words));
  byId("choices").replaceChildren();
  byId("host-label").hidden = answer.host === null;
  byId("host").replaceChildren(...answer.words.map(({ word }, n) => new Option(`${n + 1}: ${word}`, n, false, n === answer.host)));
  Object.assign(byId("edit"), { textContent: answer.edit, hidden: !answer.edit });
  showVectors("vectors", answer, answer.vectors[0]);
  const rows = answer.words.map(({ word, role, rule, unseen }) => {
    const flag = unseen ? element("span", "tag bad", "pair never seen in training") : "";
    return element("tr", "", element("td", "", word), element("td", "", role, " ", flag), element("td", "", rule || "This scheme has no rules."));
  });
  byId("words").replaceChildren(...rows);
}

async function analogy() {
  if (byId("analogy-section").hidden) return;
  const terms = [...byId("analogy").querySelectorAll("input")].map((input) => input.value);
  const scheme = byId("scheme").value;
  const answer = await ask("analogy", { terms, scheme }, "analogy-error");
  if (!answer) return;
  byId("prediction").textContent = answer.predicted
    ? `Under ${scheme}, the bindings cancel exactly, so it predicts that the analogy holds.`
    : `Under ${scheme}, the bindings do not cancel, so it does not predict this analogy.`;
  showVectors("analogy-vectors", answer, answer.vectors[1]);
}

async function scoreRules(select) {
  byId("figures").classList.add("stale");
  const answer = await ask("rules", { rules: byId("rules").value }, "rules-error");
  if (!answer) return;
  const entries = Object.entries(answer.figures).map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value)));
  byId("figures").replaceChildren(...entries);
  byId("figures").classList.remove("stale");
  byId("rules-note").textContent = answer.note;
  if (!select) return;
  if (![...byId("scheme").options].some((option) => option.value === answer.scheme)) byId("scheme").add(new Option(answer.scheme));
  byId("scheme").value = answer.scheme;
  await analyse();
}

function loadRules() {
  byId("rules").value = texts[byId("source").value];
  return scoreRules(false);
}

async function start() {
  const state = await ask("start", {}, "input-error");
  if (!state) return;
  texts = state.texts;
  byId("title").textContent = `${state.title}.`;
  byId("missing").textContent = state.missing;
  state.schemes.forEach((name) => byId("scheme").add(new Option(name)));
  Object.keys(texts).forEach((name) => byId("source").add(new Option(name)));
  byId("input").value = state.input;
  byId("analogy").querySelectorAll("input").forEach((input, index) => (input.value = state.analogy?.[index] ?? ""));
  byId("analogy-section").hidden = state.analogy === null;
  byId("host").onchange = () => ((host = Number(byId("host").value)), analyse());
  let timer;
  byId("input").oninput = () => ((origin = null), analyse());
  byId("scheme").onchange = () => Promise.all([analyse(), analogy()]);
  byId("analogy").onsubmit = (event) => (event.preventDefault(), analogy());
  byId("source").onchange = loadRules;
  byId("rules").oninput = () => (clearTimeout(timer), (timer = setTimeout(scoreRules, 400, true)));
  await analyse();
  await analogy();
  await loadRules();
}

start();
