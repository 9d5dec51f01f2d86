"use strict";
// Users' text enters a page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Refill an element with `make()`, but only if `basis`, the data it shows, has changed: replacing a button loses a click on it.
function rebuild(id, basis, make) {
  const key = JSON.stringify(basis);
  if (byId(id).builtFrom === key) return;
  byId(id).builtFrom = key;
  byId(id).replaceChildren(...make());
}

async function post(action, body) {
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    return await (await fetch(`/api/${action}`, options)).json();
  } catch {
    return { error: "rolerules explore did not answer. Look at its terminal, and start it again if it has stopped." };
  }
}

// Show an error, or clear it. Its first line wraps. Any further lines quote the mistake, and are scrolled to its caret.
function showError(id, error = "", retry = null) {
  const [sentence, ...lines] = error.split("\n");
  const [, quoted, carets] = lines.join("\n").match(/^(.*?)(\^*)$/s);
  const caret = element("b", "", carets);
  const pre = element("pre", "", quoted, caret);
  const again = retry && !carets ? [" ", Object.assign(element("button", "", "Try again"), { onclick: retry })] : [];
  byId(id).replaceChildren();
  if (error) byId(id).append(element("p", "", sentence, ...again));
  if (lines.length) byId(id).append(pre);
  pre.scrollLeft = caret.offsetLeft + Math.min(0, caret.offsetWidth + 40 - pre.clientWidth);
}

// Gives a function that keeps the element `view` up to date with a request. The view is inert,
// and so dimmed, from the moment that it is out of date, and stays so after an error.
// The server answers one request at a time, so of those that wait only the latest is sent.
function panel(action, view, draw, report) {
  let wanted, timer, sent = Promise.resolve();
  return (body, delay = 0) => {
    if (JSON.stringify(wanted) === JSON.stringify(body)) return;
    wanted = body;
    byId(view).inert = true;
    const ask = async () => {
      if (wanted !== body) return;
      const answer = await post(action, body);
      if (wanted !== body) return;
      report(answer.error);
      if (answer.error) {
        wanted = null; // The same request may work the next time.
        return;
      }
      byId(view).inert = false;
      draw(answer, body);
    };
    clearTimeout(timer);
    timer = setTimeout(() => (sent = sent.then(ask).catch(reportError)), delay);
  };
}

const keep = (state) => history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(state))}`);

// Read the state that `keep` put in the address. If it is cut short or `fits` rejects it, give `fresh`.
function kept(fresh, fits) {
  showError("address-error");
  if (!location.hash) return fresh;
  try {
    const given = { ...fresh, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
    if (fits(given)) return given;
  } catch {
    // It gets the same message as one that does not fit.
  }
  showError("address-error", "That address is incomplete or belongs to another folder, so the page starts afresh.");
  return fresh;
}
