// The grid's requests. Files are opened and rows are filled one at a time, so that a large grid
// takes turns with other visitors, and Learn can go ahead of the rows that still wait.

import { NO_REPLY, Refusal, complain, filePath, send } from "./common.js";
import {
  cellsOf, grid, isFixed, isReviewed, loadDocument, newId, removeRow, rows, saveGrid, saveRow,
} from "./grid-store.js";

// `doing` describes the step under way. `changed` is told of each step, and of the row it changed.
export const work = { doing: "", paused: false, changed: () => {}, corrections: Promise.resolve() };
let step = new AbortController();
let looping = false;

export const isDue = (row) =>
  !row.opened
    ? !row.error
    : row.revision !== grid.revision && !cellsOf(row).every(isFixed);

export function report(error) {
  if (error.name === "AbortError") return;
  complain(error instanceof Refusal ? error.message : NO_REPLY);
}

// A busy server is asked again until it has room.
async function patiently(path, body, signal) {
  for (;;) {
    try {
      return await send(path, body, signal);
    } catch (error) {
      if (error.status !== 503) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

export function call(route, form, signal) {
  const body = JSON.stringify({ workspace: grid.workspace, ...form });
  return patiently(`page/grid/${route}`, body, signal);
}

// The server may have dropped the model, or been restarted. It then learns the same rows again.
export async function callWithModel(route, form, signal) {
  const attempt = () => call(route, { ...form, model: grid.training?.model }, signal);
  try {
    return await attempt();
  } catch (error) {
    if (error.status !== 409) throw error;
    if (rows.some((row) => row.id in grid.training.labels)) await train(grid.training, signal);
    else grid.training = null;
    return attempt();
  }
}

export async function documentOf(row) {
  return { ...(await loadDocument(row))?.document, name: row.name };
}

// The checked cells of each row that has any. A cell that could not be read is no label.
export function currentLabels() {
  const label = (cell) => (cell?.checked && !cell.error ? cell.text : null);
  const all = rows.map((row) => [row.id, cellsOf(row).map(label)]);
  return Object.fromEntries(all.filter(([, cells]) => cells.some((cell) => cell !== null)));
}

async function train({ model, fields, labels }, signal) {
  const labelled = rows
    .filter((row) => row.id in labels)
    .map(async (row) => ({ document: await documentOf(row), cells: labels[row.id] }));
  const form = { model, fields, rows: await Promise.all(labelled) };
  return (await call("learn", form, signal)).json();
}

async function learn(signal) {
  await work.corrections;
  const training = { model: newId(), fields: grid.fields, labels: currentLabels() };
  try {
    grid.training = { ...training, ...(await train(training, signal)) };
    grid.revision++;
  } catch (error) {
    if (!isAboutInput(error)) throw error;
    report(error);
  }
  grid.learning = false;
  saveGrid();
}

async function open(row, signal) {
  const file = await loadDocument(row);
  await file.slice(0, 1).text().catch(() => {
    throw new Refusal(422, "The file has been moved or changed. Add it again.");
  });
  const opened = await (await patiently(filePath(file), file, signal)).json();
  const others = rows.filter((other) => other.opened);
  for (let n = 2, same; (same = others.find((other) => other.name === row.name)); n++) {
    if ((await documentOf(same)).text === opened.document.text) {
      complain(`${file.name} is in the grid already.`);
      return rows.includes(row) && removeRow(row);
    }
    row.name = file.name.replace(/(\.[^./]+)?$/, ` (${n})$1`);
  }
  row.opened = true;
  await saveRow(row, opened);
}

async function fill(row, signal) {
  const { fields, revision } = grid;
  const form = { fields, document: await documentOf(row) };
  const { cells } = await (await callWithModel("row", form, signal)).json();
  fields.forEach(({ id }, at) => {
    const before = row.cells[id];
    if (isFixed(before)) return;
    row.cells[id] = cells[at];
    if (before && before.text !== cells[at].text) cells[at].was = before.text;
  });
  Object.assign(row, { revision, error: null });
  saveRow(row);
}

export function wholeTable() {
  const described = rows.map((row) => ({
    name: row.name,
    reviewed: isReviewed(row),
    cells: grid.fields.map(({ id }) => {
      const cell = row.cells[id] ?? { text: "", error: row.error ?? "It has not been read yet." };
      return { ...cell, fixed: Boolean(isFixed(cell)) };
    }),
  }));
  return { fields: grid.fields, rows: described };
}

// Which empty cells are unsure, and which rows to review first, depends on the whole grid. If
// the server does not say, each cell keeps the doubt that it had alone.
async function rankRows(signal) {
  const [sent, { fields }] = [[...rows], grid];
  if (!sent.length || !fields.length) return;
  const reply = await call("review", wholeTable(), signal).catch(() => null);
  (await reply?.json())?.rows.forEach(({ rank, unsure }, n) => {
    const row = sent[n];
    const stale = fields.filter(({ id }, at) => row.cells[id]?.unsure === !unsure[at]);
    if (!stale.length && rank === (row.rank ?? null)) return;
    for (const { id } of stale) row.cells[id].unsure = !row.cells[id].unsure;
    saveRow(Object.assign(row, { rank }));
    work.changed(row);
  });
}

const isAboutInput = (error) => [413, 422].includes(error.status);

async function advance(row, signal) {
  const { revision } = grid;
  try {
    await (row.opened ? fill : open)(row, signal);
  } catch (error) {
    if (!isAboutInput(error)) throw error;
    saveRow(Object.assign(row, { revision, error: error.message }));
  }
}

// Does whatever is due, until nothing is or the user stops it.
export async function resume() {
  work.paused = false;
  if (looping) return work.changed();
  looping = true;
  for (let row; !work.paused && ((row = rows.find(isDue)) || grid.learning); ) {
    if (grid.learning) row = undefined;
    const left = `(${rows.filter(isDue).length} to go)`;
    work.doing = row ? `Reading ${row.name} ${left}…` : "Learning…";
    work.changed();
    step = new AbortController();
    try {
      await (row ? advance(row, step.signal) : learn(step.signal));
      if (!rows.some(isDue)) await rankRows(step.signal);
    } catch (error) {
      work.paused ||= !step.signal.aborted && (!row || rows.includes(row));
      if (work.paused) report(error);
    }
    work.changed(row);
  }
  [looping, work.doing] = [false, ""];
  work.changed();
}

export function pause() {
  work.paused = true;
  step.abort();
}

// Gives up the step under way, whose result would be out of date, and starts with what is due now.
export function restart() {
  step.abort();
  resume();
}

// Finds a typed cell's values in its document. Words that are `selected` there replace them or,
// with `append`, are added to them. Corrections are made in order, and Learn waits for them.
export function locate(row, field, selected = null, append = false) {
  const find = async () => {
    const before = row.cells[field.id];
    const text = selected && !append ? "" : (before?.text ?? "");
    const form = { fields: [field], document: await documentOf(row), text, selected };
    const found = await (await call("cell", form)).json();
    const now = row.cells[field.id];
    if (now !== before && (now?.typed || !selected)) return; // It was edited meanwhile.
    row.cells[field.id] = { ...found, typed: true, checked: now?.checked };
    saveRow(row);
    work.changed(row);
  };
  work.corrections = work.corrections.then(find).catch(report);
}
