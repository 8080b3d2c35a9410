// What the two pages share: requests, messages, dropped files and the document's view.

export const $ = (id) => document.getElementById(id);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const NO_REPLY = "The server did not finish its reply. Is it still running?";

const NEAR = 10_000; // More characters than fill the view.

export function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

export function complain(message, field) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
  if (message) $("problem").scrollIntoView({ block: "nearest" });
  field?.focus();
}

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The server's reply to a POST, or a Refusal. If the API key is needed, its input is shown.
export async function send(path, body, signal) {
  const key = $("key").value.replace(/[^ -~]/g, "").trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method: "POST", body, headers, signal });
  if (response.ok) return response;
  if (response.status !== 401) throw new Refusal(response.status, (await response.json()).error);
  $("lock").hidden = false;
  $("key").value = "";
  $("key").focus();
  const fault = key ? "That key is wrong." : "This server needs its API key.";
  throw new Refusal(401, `${fault} Type it in and press Enter.`);
}

export function filePath(file) {
  return `page/file?suffix=${encodeURIComponent(file.name.match(/\.[^.]+$/)?.[0] ?? "")}`;
}

export function save(name, type, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Gives `take` the files that are dropped on the page. Those in a folder are named by their path.
export function onDrop(take) {
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", async (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
    const files = (await Promise.all(found)).flat();
    if (files.length) take(files);
    else complain("That folder has no files in it.");
  });
}

// Hidden files and Office's lock files are passed over, as they are on the command line.
async function filesIn(entry) {
  if (/^(\.|~\$)/.test(entry.name)) return [];
  if (entry.isFile) {
    const file = await new Promise((...settle) => entry.file(...settle));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const [reader, entries] = [entry.createReader(), []];
  const more = () => new Promise((...settle) => reader.readEntries(...settle));
  for (let some; (some = await more()).length; ) entries.push(...some);
  entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(filesIn))).flat();
}

export function drawBlocks(blocks) {
  $("view").innerHTML = Object.values(blocks ?? {}).join("");
  // A block that is out of view is not laid out, and takes up this guess at its height.
  for (const block of $("view").children) {
    const size = block.matches(".blank") ? 0 : block.dataset.end - block.dataset.start;
    block.style.containIntrinsicHeight = `auto ${30 + size / 3}px`;
  }
}

// Lays out the blocks around an offset, so that their true heights are known before scrolling.
export function layOutAround(offset) {
  for (const block of $("view").children) {
    const { start, end } = block.dataset;
    if (start - NEAR <= offset && offset - NEAR <= end) block.classList.add("near");
  }
}

// Scrolls the document to an element, and leaves the window where it is.
export function reveal(element) {
  const [view, text] = [$("view"), element.closest(".sr-text")];
  const { start, end } = element.closest(".block").dataset;
  [start, end].map(Number).forEach(layOutAround);
  const top = element.getBoundingClientRect().top - view.getBoundingClientRect().top;
  if (top < 24 || top > 0.6 * view.clientHeight) view.scrollTop += top - view.clientHeight / 3;
  // A wide table scrolls sideways.
  const left = element.getBoundingClientRect().left - text.getBoundingClientRect().left;
  text.scrollLeft += left - text.clientWidth / 3;
}
