// The grid page: its table, and the buttons around it.

import { $, complain, count, make, onDrop, save } from "./common.js";
import { clearCell, showCell, startTyping } from "./grid-cell.js";
import { applyFields, showFields } from "./grid-fields.js";
import {
  addFiles, clearGrid, displaced, grid, isFilled, isFixed, isReviewed, isSaved, removeRow,
  restoreGrid, rows, same, saveGrid, saveRow,
} from "./grid-store.js";
import {
  call, callWithModel, currentLabels, isDue, locate, pause, report, restart, resume,
  wholeTable, work,
} from "./grid-work.js";

const FIRST_FIELD = 2; // The columns before the fields hold the tick and the document's name.
const body = $("table").tBodies[0];
let drawnFields = null;
let drawnTraining = null;

const chosenRow = () => rows.find((row) => row.id === grid.chosen?.[0]);
const cellAt = (row, column) => body.rows[rows.indexOf(row)]?.cells[column];

// Brings the page up to date, after a change to the grid or to one row.
function show(changed) {
  if (drawnFields !== grid.fields || drawnTraining !== grid.training) showHeader();
  if (drawnFields !== grid.fields) body.replaceChildren();
  [drawnFields, drawnTraining] = [grid.fields, grid.training];
  for (const line of [...body.rows]) if (!rows.includes(line.row)) line.remove();
  for (const row of rows.slice(body.rows.length)) addLine(row);
  if (rows.includes(changed)) showRow(changed);
  for (const line of body.rows) line.classList.toggle("due", isDue(line.row));
  showChoice();
  showControls();
}

function showHeader() {
  const heading = (...parts) => Object.assign(make("th", "", ...parts), { scope: "col" });
  const headings = grid.fields.map((field) => {
    const { fields = [], scores } = grid.training ?? {};
    const at = fields.findIndex((one) => same(one, field));
    const type = make("span", "quiet", field.type.includes("|") ? "choice" : field.type);
    const element = Object.assign(heading(field.name, type), { title: field.question });
    if (at < 0) return element;
    const score = scores[at] === null ? "too few rows" : `score ${Math.round(scores[at])}`;
    element.append(make("span", "quiet learned", score));
    element.lastChild.title = "The cross-validated score on the reviewed rows, from 0 to 100";
    return element;
  });
  $("table").tHead.rows[0].replaceChildren(heading("Reviewed"), heading("Document"), ...headings);
}

function addLine(row) {
  const tick = Object.assign(make("input", ""), { type: "checkbox", tabIndex: -1 });
  const name = Object.assign(make("th", ""), { scope: "row" });
  const line = make("tr", "", make("td", "", tick), name, ...grid.fields.map(() => make("td", "")));
  for (const cell of line.cells) cell.tabIndex = -1;
  tick.onchange = () => review(row, tick.checked);
  body.append(Object.assign(line, { row }));
  showRow(row);
}

function showRow(row) {
  const line = body.rows[rows.indexOf(row)];
  const [tick, name] = [line.querySelector("input"), line.cells[1]];
  Object.assign(tick, { checked: isReviewed(row), disabled: !isFilled(row) });
  tick.ariaLabel = `${row.name} is reviewed`;
  line.classList.toggle("reviewed", tick.checked);
  name.replaceChildren(make("div", "", row.name));
  if (row.error) name.append(make("div", "failed", row.error));
  if (row.rank && !tick.checked) name.append(make("span", "rank", `review first: ${row.rank}`));
  name.title = row.error ?? row.name;
  grid.fields.forEach(({ id }, at) => {
    const [cell, element] = [row.cells[id], line.cells[FIRST_FIELD + at]];
    const states = {
      unsure: cell?.unsure && !isFixed(cell),
      changed: cell?.was !== undefined && !isFixed(cell),
      corrected: cell?.typed,
      failed: cell?.error || cell?.warning,
    };
    element.className = Object.keys(states).filter((state) => states[state]).join(" ");
    element.title = cell?.error ?? cell?.warning ?? element.className.replaceAll(" ", ", ");
    const words = make("div", "", cell?.error ? "Failed" : (cell?.text ?? ""));
    element.replaceChildren(Object.assign(words, { dir: "auto" }));
  });
}

// One cell takes the focus from Tab, and the arrow keys move among the rest.
function showChoice() {
  const row = chosenRow();
  const column = Math.min(grid.chosen?.[1], FIRST_FIELD + grid.fields.length - 1);
  const old = body.querySelector("[tabindex='0']");
  if (old) Object.assign(old, { tabIndex: -1, ariaSelected: null });
  const cell = cellAt(row, column) ?? cellAt(rows[0], 1);
  if (cell) Object.assign(cell, { tabIndex: 0, ariaSelected: row ? "true" : null });
  $("next").hidden = !row || !isFilled(row);
  showCell(row, grid.fields[column - FIRST_FIELD]);
}

function showControls() {
  const [labels, reviewed] = [currentLabels(), rows.filter(isReviewed).length];
  const { training, fields } = grid;
  const learned = same([training?.fields, training?.labels], [fields, labels]);
  const changes = body.querySelectorAll(".changed").length;
  const summary = [
    `${reviewed} of ${count(rows.length, "row")} reviewed`,
    training && `Learned from ${count(Object.keys(training.labels).length, "row")}`,
    changes && `${count(changes, "cell")} changed`,
    training && !learned && reviewed && "Learn again to use your changes",
  ];
  const waiting = grid.learning || rows.some(isDue);
  const idle = waiting ? "Stopped." : rows.length ? summary.filter(Boolean).join(" · ") : "";
  const status = work.doing || idle;
  if ($("status").textContent !== status) $("status").textContent = status;
  document.body.classList.toggle("busy", Boolean(work.doing));
  $("stop").textContent = work.doing ? "Stop" : "Continue";
  $("stop").hidden = !work.doing && !waiting;
  $("empty").hidden = rows.length > 0;
  $("sheet").hidden = $("legend").hidden = !rows.length;
  $("csv").disabled = $("xlsx").disabled = !rows.length || !fields.length;
  $("export-fields").disabled = !fields.length;
  $("model").disabled = !training;
  $("learned").textContent = training?.note ?? "";
  $("learned").hidden = !training?.note;
  $("field-names").textContent = fields.map((field) => field.name).join(", ");
}

function review(row, checked) {
  if (!isFilled(row)) return;
  for (const { id } of grid.fields) row.cells[id].checked = checked;
  row.revision = grid.revision;
  saveRow(row);
  show(row);
}

async function add(files) {
  complain("");
  await addFiles(files);
  // Questions that were written but never sent are meant for these files.
  const unsent = !grid.fields.length && grid.drafts.some((draft) => draft.question.trim());
  resume();
  if (unsent) applyFields().catch(report);
}

async function download(name, request) {
  complain("");
  try {
    await work.corrections;
    const blob = await (await request()).blob();
    save(name, blob.type, blob);
  } catch (error) {
    report(error);
  }
}

function locateTyped() {
  for (const row of rows) {
    const waiting = grid.fields.filter(({ id }) => row.cells[id]?.unlocated);
    for (const field of waiting) locate(row, field);
  }
}

body.addEventListener("focusin", (event) => {
  const cell = event.target.closest("td, th");
  grid.chosen = [cell.parentElement.row.id, cell.cellIndex];
  saveGrid();
  showChoice();
});
body.onclick = (event) => {
  // On a narrow screen the document is below the table.
  if (event.target.closest("td, th")?.cellIndex) $("document").scrollIntoView({ block: "nearest" });
};
body.ondblclick = () => startTyping(false);
body.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { cellIndex: column, parentElement: line } = event.target.closest("td, th");
  const to = (down, across) => body.rows[line.sectionRowIndex + down]?.cells[across]?.focus();
  const action = {
    ArrowUp: () => to(-1, column),
    ArrowDown: () => to(1, column),
    ArrowLeft: () => to(0, column - 1),
    ArrowRight: () => to(0, column + 1),
    Home: () => to(0, 0),
    End: () => to(0, line.cells.length - 1),
    Enter: () => startTyping(false),
    F2: () => startTyping(false),
    Delete: clearCell,
    Backspace: clearCell,
    " ": () => review(line.row, !isReviewed(line.row)),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  } else if (event.key.length === 1 || event.key === "Process") startTyping(true);
};
$("next").onclick = () => {
  const row = chosenRow();
  review(row, true);
  const after = [...rows.slice(rows.indexOf(row)), ...rows];
  const next = after.find((one) => isFilled(one) && !isReviewed(one)) ?? row;
  cellAt(next, FIRST_FIELD).focus();
};
$("remove").onclick = () => {
  const row = chosenRow();
  const corrected = Object.values(row.cells).some(isFixed);
  if (corrected && !confirm(`Remove ${row.name}, with its corrections?`)) return;
  removeRow(row);
  show();
  (body.querySelector("[tabindex='0']") ?? $("open")).focus();
};
$("learn").onclick = () => {
  if (!Object.keys(currentLabels()).length) {
    return complain("Correct a row and tick it as reviewed first. Only reviewed rows are learned.");
  }
  complain("");
  grid.learning = true;
  saveGrid();
  restart();
};
$("stop").onclick = () => {
  complain("");
  if (work.doing) return pause();
  locateTyped();
  resume();
};
$("lock").onsubmit = (event) => {
  event.preventDefault();
  complain("");
  $("lock").hidden = true;
  locateTyped();
  if ($("fields").open && grid.drafts.some((draft) => draft.question)) applyFields().catch(report);
  resume();
};
$("clear").onclick = async () => {
  if (!confirm("Remove all the documents, fields and corrections from this browser?")) return;
  pause();
  rows.length = 0;
  await call("forget", {}, AbortSignal.timeout(2000)).catch(() => {});
  if (await clearGrid()) location.reload();
};
$("open").onclick = $("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  add([...$("file").files]);
  $("file").value = "";
};
$("csv").onclick = () => download("grid.csv", () => call("csv", wholeTable()));
$("xlsx").onclick = () => download("grid.xlsx", () => call("xlsx", wholeTable()));
$("export-fields").onclick = () =>
  download("fields.csv", () => call("questions", { fields: grid.fields }));
$("model").onclick = () => download("model.zip", () => callWithModel("model", {}));
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && location.reload());
displaced.then(() => {
  pause();
  document.querySelector("main").hidden = true;
  $("displaced").hidden = false;
});

try {
  await restoreGrid();
} catch (error) {
  complain("This page keeps your work in the browser, which refuses it. Allow it to store data.");
  throw error;
}
work.changed = show;
onDrop(add);
$("fields").open = !same(grid.drafts, grid.fields) || !grid.fields.length;
showFields();
locateTyped();
resume();
document.querySelector("main").inert = false;
