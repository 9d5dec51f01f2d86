// The report. The address names the open site, and the style sheet shows it even with no script.

let openCell;

// The open site says what its cell shows, if that is one kind of edit.
function tellChosenKind() {
  const line = document.querySelector(".site:target .chosen-kind");
  if (!line) return;
  const choice = document.querySelector(".views :checked");
  const effect = openCell.dataset.effects.split(",")[choice.value];
  const passes = effect ? `${effect}% of the effect passes here` : "the effect here was not measured";
  line.hidden = !choice.dataset.noun;
  line.textContent = `For edits that change ${choice.dataset.noun}, ${passes}. What follows is of all kinds of edit.`;
}

function followAddress() {
  const site = document.querySelector(".site:target");
  const before = openCell;
  [openCell] = markCells("aria-current", site ? [decodeURIComponent(site.id)] : []);
  if (openCell) reveal(openCell);
  tellChosenKind();
  if (openCell || location.hash === "#closed") (openCell ?? before)?.focus({ preventScroll: true });
}

setUpGrids(document);
followAddress();
addEventListener("hashchange", followAddress);
addEventListener("change", tellChosenKind);
// The address's own event comes late, and would take the focus back from a quick arrow key.
addEventListener("click", (event) => {
  if (!event.target.matches(".cell") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  location.hash = event.target.hash;
  followAddress();
});
// While a site is open, the arrow keys carry it along.
addEventListener("arrived", ({ target }) => {
  if (!openCell) return;
  location.replace(target.hash);
  followAddress();
});
addEventListener("keydown", ({ key }) => key === "Escape" && openCell && (location.hash = "closed"));
for (const claim of document.querySelectorAll(".claim")) {
  claim.ontoggle = () => markCells("data-claimed", [...document.querySelectorAll(".claim[open] [data-of]")].map((link) => link.dataset.of));
}
