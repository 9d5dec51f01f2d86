"use strict";
// The page is drawn from `state`, which the address mirrors. Only the latest answer is drawn.

let state, asked = 0, waiting;

const row = (tag, cells) => element("tr", "", ...cells.map((text, n) => element(tag, n ? "n" : "name", text)));

function drawMap(rows) {
  const cell = (position, [layer, effect, letter, colour]) => {
    const button = element("button", "", element("small", "", effect), element("b", "", letter));
    Object.assign(button.dataset, { layer, position });
    button.setAttribute("aria-label", `Layer ${layer}, ${position}`);
    button.onclick = () => change({ layer, position });
    const made = element("td", "", button);
    made.style.background = colour;
    return made;
  };
  byId("map").replaceChildren(
    element("tr", "", ...["Layer", ...rows[0][1].map(([layer]) => layer)].map((text) => element("th", "", text))),
    ...rows.map(([position, sites]) => element("tr", "", element("th", "", position), ...sites.map((site) => cell(position, site)))),
  );
}

// Each option is a word, with the edited prompt that has it.
function drawSlot([slot, options]) {
  const select = element("select", "", ...options.map(([word, text]) => new Option(word || "(empty)", text)));
  select.value = state.edited;
  select.onchange = () => change({ edited: select.value });
  return element("label", "", `Edit ${slot}`, select);
}

async function change(changes) {
  state = { ...state, ...changes };
  history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(state))}`);
  for (const id of ["prompt", "edited"]) if (byId(id).value !== state[id]) byId(id).value = state[id];
  for (const button of byId("map").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.dataset.layer === `${state.layer}` && button.dataset.position === state.position);
  }
  byId("result").classList.add("stale");
  const number = ++asked, answer = await post("patch", state);
  if (number !== asked) return;
  showError("error", answer.error);
  if (answer.error) return byId("slots").replaceChildren();
  byId("result").classList.remove("stale");
  byId("about").textContent = answer.about;
  byId("chances").replaceChildren(row("th", ["Next", ...answer.cases]), ...answer.chances.map((cells) => row("td", cells)));
  byId("slots").replaceChildren(...Object.entries(answer.choices).map(drawSlot));
}

function kept() {
  try {
    return JSON.parse(decodeURIComponent(location.hash.slice(1)));
  } catch {
    return {};
  }
}

post("start", {}).then((answer) => {
  if (answer.error) return showError("error", answer.error);
  byId("finding").textContent = answer.finding;
  drawMap(answer.rows);
  for (const id of ["prompt", "edited"]) {
    byId(id).oninput = () => {
      // A new prompt starts with no edit.
      state = { ...state, [id]: byId(id).value, edited: byId(id).value };
      clearTimeout(waiting);
      waiting = setTimeout(() => change({}), 250);
    };
  }
  change({ ...answer.state, ...kept() });
});
