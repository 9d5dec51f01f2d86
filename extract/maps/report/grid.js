"use strict";
// The grids of the report and of the explorer: their keys, their views and their marks.

const cellsIn = (root) => [...root.querySelectorAll(".cell")];

// A grid is one stop for the Tab key: the cell that was last used.
function setTabStop(cell) {
  for (const other of cell.closest("table").querySelectorAll('[tabindex="0"]')) other.tabIndex = -1;
  cell.tabIndex = 0;
}

function neighbour(cell, key) {
  const row = cellsIn(cell.closest("tr"));
  const column = cellsIn(cell.closest("table")).filter((other) => other.parentNode.cellIndex === cell.parentNode.cellIndex);
  const [x, y] = [row.indexOf(cell), column.indexOf(cell)];
  const moves = { ArrowLeft: row[x - 1], ArrowRight: row[x + 1], ArrowUp: column[y - 1], ArrowDown: column[y + 1], Home: row[0], End: row.at(-1) };
  return key in moves ? (moves[key] ?? cell) : null;
}

// A cell lists its leading effect, and then each kind's. One that was not measured is empty.
function showView(root, choice) {
  const view = Number(choice.value);
  root.querySelector(".view-about").textContent = choice.dataset.about;
  for (const table of root.querySelectorAll("table.map")) {
    for (const cell of cellsIn(table)) {
      const effect = cell.dataset.effects.split(",")[view];
      cell.leading ??= cell.textContent;
      const shown = Math.abs(effect) >= table.dataset.faint ? effect : "";
      cell.textContent = view ? (effect ? shown : "n/a") : cell.leading;
      cell.style.setProperty("--effect", view ? effect || 0 : cell.dataset.shade);
      cell.classList.toggle("unmeasured", !effect);
      cell.setAttribute("aria-label", `${cell.dataset.name}: ${effect ? `${effect}%` : "not measured"}`);
    }
  }
}

function setUpGrids(root) {
  for (const table of root.querySelectorAll("table.map")) {
    cellsIn(table).forEach((cell, n) => (cell.tabIndex = n ? -1 : 0));
    table.addEventListener("focusin", ({ target }) => setTabStop(target));
    table.addEventListener("keydown", (event) => {
      const next = !event.altKey && !event.metaKey && neighbour(event.target, event.key);
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.dispatchEvent(new Event("arrived", { bubbles: true }));
    });
  }
  const views = root.querySelector(".views");
  if (!views) return;
  views.onchange = () => showView(root, views.querySelector(":checked"));
  views.onchange();
}

// Set an attribute to whether each cell's site is one of `names`, and give the cells that are.
function markCells(attribute, names) {
  const wanted = new Set(names);
  for (const cell of cellsIn(document)) cell.setAttribute(attribute, wanted.has(cell.dataset.site));
  return cellsIn(document).filter((cell) => wanted.has(cell.dataset.site));
}

function reveal(cell) {
  cell.closest("details")?.setAttribute("open", "");
  setTabStop(cell);
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}
