// The grid, kept in the browser's IndexedDB. The server has nothing that cannot be rebuilt from it.
//
// A row has the `cells` of its fields, by field id. A cell that the user `typed` or has `checked`
// by reviewing its row is never filled again. A row is due to be filled while its `revision` is not
// the grid's, which goes up with each change of fields or model. `training` holds the fields and
// labels that the model was learned from. Documents are large, so they are loaded when needed.

import { complain } from "./common.js";

const STORES = ["grid", "rows", "documents"];

export const newId = () => {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
};
export const grid = { workspace: newId(), fields: [], drafts: [], revision: 0, training: null };
export const rows = [];
export const isFixed = (cell) => cell?.typed || cell?.checked;
export const cellsOf = (row) => grid.fields.map((field) => row.cells[field.id]);
export const isFilled = (row) => grid.fields.length > 0 && cellsOf(row).every(Boolean);
export const isReviewed = (row) => isFilled(row) && cellsOf(row).every((cell) => cell.checked);
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// Two tabs would overwrite each other's changes, so the one that opened the grid last has it.
const tabs = new BroadcastChannel("spanread-grid");
export const displaced = new Promise((resolve) => (tabs.onmessage = resolve));
let database = null;
displaced.then(() => database?.close());
let writing = 0; // A write that failed stays counted, so that the browser warns before leaving.
export const isSaved = () => !writing;

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
const stored = (name) => database.transaction(name).objectStore(name);

export async function restoreGrid() {
  tabs.postMessage("opened");
  const opening = indexedDB.open("spanread");
  opening.onupgradeneeded = () => {
    for (const name of STORES) opening.result.createObjectStore(name);
  };
  database = await result(opening);
  Object.assign(grid, await result(stored("grid").get(0)));
  rows.splice(0, rows.length, ...(await result(stored("rows").getAll())));
}

// Makes some changes, all or none, and returns whether they were kept.
function write(change) {
  const transaction = database.transaction(STORES, "readwrite");
  change(Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)])));
  transaction.commit();
  writing++;
  return new Promise((resolve) => {
    transaction.oncomplete = () => {
      writing--;
      resolve(true);
    };
    transaction.onabort = () => {
      complain("The browser could not store your work. Export it before you leave this page.");
      resolve(false);
    };
  });
}

export const loadDocument = (row) => result(stored("documents").get(row.id));
export const saveGrid = () => write((stores) => stores.grid.put(grid, 0));

export function saveRow(row, opened) {
  if (!rows.includes(row)) return;
  return write((stores) => {
    stores.rows.put(row, row.id);
    if (opened) stores.documents.put(opened, row.id);
  });
}

// Each file is stored as it is until the server has extracted its text.
export function addFiles(files) {
  return write((stores) => {
    for (const file of files) {
      grid.lastRow = (grid.lastRow ?? 0) + 1;
      const row = { id: grid.lastRow, name: file.name, opened: false, cells: {} };
      rows.push(row);
      stores.rows.put(row, row.id);
      stores.documents.put(file, row.id);
    }
    stores.grid.put(grid, 0);
  });
}

export function removeRow(row) {
  rows.splice(rows.indexOf(row), 1);
  return write((stores) => {
    stores.rows.delete(row.id);
    stores.documents.delete(row.id);
  });
}

export const clearGrid = () => write((stores) => Object.values(stores).forEach((s) => s.clear()));
