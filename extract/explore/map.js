"use strict";
// The page is drawn from `state`, which the address mirrors.

const patch = panel("patch", "result", drawPatch, (error) => showError("error", error, () => change({})));
let unrevealed = []; // Cells to bring into view, once the menus above them have their size.
let state, slotsOf, focused; // The user's choices; the edited prompt that the menus were drawn for; the focused menu's index.

const row = (tag, cells) => element("tr", "", ...cells.map((text, n) => element(tag, n ? "n" : "name", text)));

// Each option is a word or a value, with the edited prompt that has it.
function drawSlot([slot, options]) {
  const select = element("select", "", ...options.map(([word, text]) => new Option(word || "(empty)", text)));
  select.value = state.edited;
  select.onchange = () => change({ edited: select.value });
  return element("label", "", `Edit ${slot}`, select);
}

function drawPatch({ about, cases, program, chances, choices }, { edited }) {
  byId("about").textContent = about;
  const heading = (text) => element("tr", "", Object.assign(element("th", "", text), { colSpan: cases.length + 1 }));
  const section = ([text, rows]) => element("tbody", "", heading(text), ...rows.map((cells) => row("td", cells)));
  const beside = program ? [Object.assign(section(program), { id: "program-rows" })] : [];
  byId("chances").replaceChildren(element("thead", "", row("th", ["", ...cases])), ...beside, ...chances.map(section).reverse());
  rebuild("slots", [edited, choices], () => Object.entries(choices).map(drawSlot));
  unrevealed.splice(0).forEach(reveal);
  slotsOf = edited;
  byId("slots").inert = false;
  if (document.activeElement === document.body) byId("slots").querySelectorAll("select")[focused]?.focus();
}

// Gives the picked cells.
function change(changes, delay = 0) {
  keep((state = { ...state, ...changes }));
  for (const id of ["prompt", "edited", "variable", "formula"]) if (byId(id).value !== state[id]) byId(id).value = state[id];
  focused = [...byId("slots").querySelectorAll("select")].indexOf(document.activeElement);
  // An option of an earlier prompt would undo the latest edit.
  byId("slots").inert = slotsOf !== state.edited;
  patch({ ...state, formula: "" }, delay);
  return markCells("aria-pressed", state.sites);
}

function pick({ target, shiftKey }) {
  const { site } = target.dataset;
  if (!site) return;
  const others = shiftKey || byId("several").checked ? state.sites.filter((other) => other !== site) : [];
  change({ sites: others.length && state.sites.includes(site) ? others : [...others, site] });
}

// A variable's sites, at the last layer at which one position holds the most of it. `shares` are by layer and position.
function home(shares) {
  const held = Object.entries(shares).flatMap(([layer, at]) => Object.entries(at).map(([position, share]) => ({ layer, position, share })));
  const most = Math.max(0, ...held.map(({ share }) => share));
  if (!most) return undefined;
  const { layer } = held.findLast(({ share }) => share === most);
  return held.filter((each) => each.layer === layer && each.share >= most / 4).map(({ position }) => `layer ${layer}, ${position}`);
}

// A fit can take a minute, so it waits for its button. Its result names its own site and formula.
async function fit(event) {
  event.preventDefault();
  const button = byId("own").querySelector("button");
  button.disabled = true;
  showError("fit-error");
  byId("fitted").replaceChildren(element("p", "note", "Fitting it, and testing it on the map's test edits …"));
  const { error, verdict, rows } = await post("fit", state);
  button.disabled = false;
  showError("fit-error", error);
  if (error) return byId("fitted").replaceChildren();
  const table = element("table", "chances", ...rows.map((cells, n) => row(n ? "td" : "th", cells)));
  byId("fitted").replaceChildren(element("p", "", verdict), element("div", "scroll", table));
}

post("start", {}).then(({ error, state: fresh, grids, variables }) => {
  if (error) return showError("error", error, () => location.reload());
  byId("grids").innerHTML = grids; // The report's own template made this, and escaped all text.
  setUpGrids(byId("grids"));
  byId("grids").onclick = pick;
  const homes = new Map(variables.map(({ name, sites }) => [name, home(sites)]));
  byId("variables").hidden = !homes.size;
  byId("variable").append(new Option("(none)", ""), ...[...homes.keys()].map((name) => new Option(name)));
  byId("variable").onchange = ({ target: { value } }) => change({ variable: value, sites: homes.get(value) ?? state.sites });
  for (const id of ["prompt", "edited", "formula"]) byId(id).oninput = () => change({ [id]: byId(id).value }, 250);
  byId("copy").onclick = () => change({ edited: state.prompt });
  byId("own").onsubmit = fit;
  const fits = (given) => Object.keys(given).every((key) => key in fresh) && Array.isArray(given.sites);
  onhashchange = () => (unrevealed = change(kept(fresh, fits)));
  onhashchange();
});
