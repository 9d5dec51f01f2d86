"use strict";
// The page is drawn from `state`, which the address mirrors.

const patch = panel("patch", "result", drawPatch, (error) => showError("error", error, () => change({})));
let state, slotsOf, focused; // The user's choices; the edited prompt that the menus were drawn for; the focused menu's index.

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

function drawPatch({ about, cases, chances, choices }, { edited }) {
  byId("about").textContent = about;
  const heading = (text) => element("tr", "", Object.assign(element("th", "", text), { colSpan: cases.length + 1 }));
  const sections = chances.flatMap(([text, rows]) => [heading(text), ...rows.map((cells) => row("td", cells))]);
  byId("chances").replaceChildren(row("th", ["Next", ...cases]), ...sections);
  rebuild("slots", [edited, choices], () => Object.entries(choices).map(drawSlot));
  slotsOf = edited;
  byId("slots").inert = false;
  if (document.activeElement === document.body) byId("slots").querySelectorAll("select")[focused]?.focus();
}

function change(changes, delay = 0) {
  keep((state = { ...state, ...changes }));
  for (const id of ["prompt", "edited"]) if (byId(id).value !== state[id]) byId(id).value = state[id];
  for (const button of byId("map").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.dataset.layer === `${state.layer}` && button.dataset.position === state.position);
  }
  focused = [...byId("slots").querySelectorAll("select")].indexOf(document.activeElement);
  // An option of an earlier prompt would undo the latest edit.
  byId("slots").inert = slotsOf !== state.edited;
  patch(state, delay);
}

post("start", {}).then((answer) => {
  if (answer.error) return showError("error", answer.error, () => location.reload());
  byId("finding").textContent = answer.finding;
  drawMap(answer.rows);
  // A new prompt starts with no edit.
  for (const id of ["prompt", "edited"]) byId(id).oninput = () => change({ [id]: byId(id).value, edited: byId(id).value }, 250);
  onhashchange = () => change(kept(answer.state, (given) => Object.keys(given).every((key) => key in answer.state)));
  onhashchange();
});
