"use strict";
// Users' text enters a page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function post(action, body) {
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    return await (await fetch(`/api/${action}`, options)).json();
  } catch {
    return { error: "rolerules explore did not answer. Is it still running?" };
  }
}

// The sentence wraps. The lines below it hold a caret, so they must not.
function showError(id, error = "") {
  const [sentence, ...lines] = error.split("\n");
  byId(id).replaceChildren(...(error ? [element("p", "", sentence)] : []), ...(lines.length ? [element("pre", "", lines.join("\n"))] : []));
}
