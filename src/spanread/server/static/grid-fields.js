// The form for the fields. What is typed in it is a draft until the form is sent.

import { $, complain } from "./common.js";
import { grid, newId, rows, same, saveGrid } from "./grid-store.js";
import { call, report, restart } from "./grid-work.js";

const PARTS = ["name", "question", "type"];
const blank = () => ({ id: newId(), name: "", question: "", type: "" });

export function showFields(focused) {
  if (!grid.drafts.length) grid.drafts.push(blank());
  $("drafts").replaceChildren(...grid.drafts.map(draftRow));
  $("drafts").children[focused]?.querySelector("input").focus();
}

function edit(at, removed, ...added) {
  grid.drafts.splice(at, removed, ...added);
  showFields(Math.min(at, Math.max(0, grid.drafts.length - 1)));
  saveGrid();
}

function draftRow(draft, at) {
  const item = $("draft").content.firstElementChild.cloneNode(true);
  const { name, question, type, options, remove } = item.elements;
  const choice = draft.choice || draft.type.includes("|");
  [name.value, question.value] = [draft.name, draft.question];
  [type.value, options.value] = choice ? ["choice", draft.type] : [draft.type, ""];
  options.hidden = !choice;
  item.oninput = () => {
    draft.choice = type.value === "choice";
    options.hidden = !draft.choice;
    Object.assign(draft, { name: name.value, question: question.value });
    draft.type = draft.choice ? options.value : type.value;
    saveGrid();
  };
  item.onpaste = (event) => {
    const text = event.clipboardData.getData("text/plain").trim();
    if (!/[\n\t]/.test(text)) return;
    event.preventDefault();
    edit(at, draft.question ? 0 : 1, ...pastedFields(text));
  };
  remove.onclick = () => edit(at, 1);
  return item;
}

// Questions one on each line, or the rows of a questions table as a spreadsheet copies them.
function pastedFields(text) {
  const lines = text.split(/[\r\n]+/).map((line) => line.split("\t").map((cell) => cell.trim()));
  const header = lines[0].map((cell) => cell.toLowerCase());
  const headed = header.includes("question");
  const columns = headed ? header : header.length > 1 ? PARTS : ["question"];
  return lines.slice(Number(headed)).map((cells) => {
    const [name, question, type] = PARTS.map((part) => cells[columns.indexOf(part)] ?? "");
    return { id: newId(), name, question, type };
  });
}

// Has the server check the drafts, and give a name and a type to those that have none.
export async function applyFields() {
  complain("");
  const drafts = grid.drafts.filter((draft) => draft.name.trim() || draft.question.trim());
  const first = $("drafts").querySelector("[name=question]");
  if (!drafts.length) return complain("Write a question.", first);
  if (drafts.some((draft) => draft.choice && !draft.type.includes("|"))) {
    return complain("Give a choice two or more options, joined by |.");
  }
  const { fields } = await (await call("fields", { fields: drafts })).json();
  const checked = fields.map((field, at) => ({ ...field, id: drafts[at].id }));
  const dropped = grid.fields.filter(({ id }) => !drafts.some((draft) => draft.id === id));
  const names = dropped.map((field) => field.name).join(", ");
  if (names && !confirm(`Remove ${names} from the grid, with any corrections?`)) return;
  if (!same(checked, grid.fields)) {
    grid.fields = checked;
    grid.revision++;
  }
  const failed = (row) => row.error || Object.values(row.cells).some((cell) => cell?.error);
  for (const row of rows.filter(failed)) Object.assign(row, { error: null, revision: null });
  grid.drafts = structuredClone(checked);
  saveGrid();
  showFields();
  $("fields").open = false;
  $("fields").firstElementChild.focus();
  restart();
}

$("more").onclick = () => edit(grid.drafts.length, 0, blank());
$("form").onsubmit = (event) => {
  event.preventDefault();
  applyFields().catch(report);
};
