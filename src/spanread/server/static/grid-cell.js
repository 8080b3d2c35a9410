// The chosen cell: its words in the document, and the ways to correct it.

import { $, complain, drawBlocks, make, reveal } from "./common.js";
import { loadDocument, saveRow } from "./grid-store.js";
import { locate, work } from "./grid-work.js";

let row = null;
let field = null;
let drawn = null; // The row whose document is on show.
let marked = null; // The cell whose words are marked.
let untouched = null; // The cell as it was before the typing under way, which Escape brings back.
let selected = null; // The offsets of the words that are selected in the document.

// Offsets count code points, and JavaScript's strings count UTF-16 units.
const codePoints = (text) => [...text].length;
const units = (text, offset) => [...text].slice(0, Math.max(0, offset)).join("").length;
const optionsOf = ({ type }) => (type === "yes/no" ? ["yes", "no"] : type.split("|"));
const takesWords = () => field && optionsOf(field).length === 1;

export async function showCell(newRow, newField) {
  if (newRow !== row || newField !== field) untouched = selected = null;
  [row, field] = [newRow, newField];
  const cell = field && row?.cells[field.id];
  $("name").textContent = row?.name ?? "Document";
  $("remove").hidden = !row;
  $("hint").hidden = Boolean(row);
  $("editor").hidden = !(field && row?.opened);
  if (!$("editor").hidden) showEditor(cell);
  if (row !== drawn) {
    const opened = row?.opened ? await loadDocument(row) : null;
    if (row !== newRow || field !== newField) return;
    drawn = opened ? row : null;
    marked = null;
    drawBlocks(opened?.blocks);
    $("view").scrollTop = 0;
    $("view").hidden = !opened;
    $("blank").textContent = row?.error || (opened?.note ?? "");
    $("blank").hidden = !$("blank").textContent;
  }
  if (cell !== marked) markAnswers((marked = cell)?.answers ?? []);
}

function showEditor(cell) {
  $("question").textContent = field.question;
  if (!untouched) $("value").value = cell?.text ?? "";
  $("options").hidden = takesWords();
  if ($("options").field !== field) {
    $("options").field = field;
    const button = (option) =>
      Object.assign(make("button", "", option), { type: "button", onclick: () => correct(option) });
    $("options").replaceChildren(...optionsOf(field).map(button));
  }
  showSelection();
  const [first] = cell?.answers ?? [];
  const pages = new Set(cell?.answers?.map((answer) => answer.page).filter(Boolean));
  $("about").textContent = [
    cell?.typed ? "Corrected" : cell?.checked ? "Reviewed" : cell?.unsure && "Unsure",
    first?.score !== undefined && `Score ${first.score.toFixed(2)}`,
    pages.size && `Page ${[...pages].join(", ")}`,
    first?.ocr && "from OCR",
    cell?.was !== undefined && `Was ${cell.was ? `“${cell.was}”` : "empty"}`,
  ].filter(Boolean).join(" · ");
  const warning = cell?.warning && `${cell.warning} It is kept, but is not learned from.`;
  $("fault").textContent = cell?.error ?? warning ?? "";
  $("fault").hidden = !$("fault").textContent;
}

function markAnswers(answers) {
  for (const mark of $("view").querySelectorAll("mark")) mark.replaceWith(...mark.childNodes);
  const [first] = answers.flatMap((answer) => answer.spans ?? []).flatMap(markSpan);
  if (first) reveal(first);
}

function markSpan([start, end]) {
  const marks = [];
  for (const block of $("view").children) {
    let at = Number(block.dataset.start);
    if (end <= at || block.dataset.end <= start) continue;
    const [walker, nodes] = [document.createTreeWalker(block, NodeFilter.SHOW_TEXT), []];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    for (const node of nodes) {
      const range = new Range();
      range.setStart(node, units(node.data, start - at));
      range.setEnd(node, units(node.data, end - at));
      at += codePoints(node.data);
      if (range.collapsed) continue;
      marks.push(make("mark", "sr-predicted sr-current"));
      range.surroundContents(marks.at(-1));
    }
  }
  return marks;
}

// The offset of a point in the document's view, whose blocks hold the document's text alone.
function offsetAt(node, at) {
  const blocks = [...$("view").children];
  const block = blocks.find((one) => one.contains(node));
  if (!block) return Number(blocks[at]?.dataset.start ?? blocks.at(-1).dataset.end);
  const before = new Range();
  before.setStart(block, 0);
  before.setEnd(node, at);
  return Number(block.dataset.start) + codePoints(before.toString());
}

function showSelection() {
  $("selection").hidden = !takesWords();
  $("use").disabled = $("append").disabled = !selected;
  $("append").hidden = field?.type !== "list";
}

// What is typed is stored at once. It is looked for in the document when the typing ends.
function type(text) {
  const checked = row.cells[field.id]?.checked;
  row.cells[field.id] = { text, typed: true, unlocated: true, checked };
  saveRow(row);
  work.changed(row);
}

function correct(text) {
  type(text);
  finishTyping();
}

function finishTyping() {
  untouched = null;
  if (row?.cells[field?.id]?.unlocated) locate(row, field);
}

function useSelection(append) {
  complain("");
  locate(row, field, selected, append);
  selected = null;
  getSelection().removeAllRanges();
  showSelection();
  $("view").focus({ preventScroll: true });
}

export function startTyping(replacing) {
  if ($("editor").hidden) return;
  $("value").focus();
  if (replacing) $("value").select();
}

export function clearCell() {
  if (!$("editor").hidden) correct("");
}

const backToGrid = () => $("table").querySelector("[tabindex='0']")?.focus();

$("value").oninput = () => {
  untouched ??= { cell: row.cells[field.id] };
  type($("value").value);
};
$("value").onblur = finishTyping;
$("value").onkeydown = (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  if (untouched) {
    row.cells[field.id] = untouched.cell;
    untouched = null;
    saveRow(row);
    work.changed(row);
  }
  backToGrid();
};
$("editor").onsubmit = (event) => {
  event.preventDefault();
  backToGrid();
};
$("use").onclick = () => useSelection(false);
$("append").onclick = () => useSelection(true);
$("view").onkeydown = (event) => {
  if (event.key === "Enter" && selected && takesWords()) useSelection(false);
  if (event.key === "Escape") backToGrid();
};
// A selection elsewhere is ignored, because tapping a button clears it on some touch screens.
document.addEventListener("selectionchange", () => {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  if (!range || !drawn || !$("view").contains(range.commonAncestorContainer)) return;
  const start = offsetAt(range.startContainer, range.startOffset);
  const end = offsetAt(range.endContainer, range.endOffset);
  selected = range.toString().trim() ? [start, end] : null;
  showSelection();
});
