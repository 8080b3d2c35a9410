// Offsets count code points, and JavaScript's strings count UTF-16 units. So the server draws the
// marks, and this file never uses an offset to cut text.

import {
  $, NO_REPLY, Refusal, complain, count, drawBlocks, filePath, layOutAround, make, onDrop, reveal,
  save, send,
} from "./common.js";
import { addFiles, restoreGrid } from "./grid-store.js";

const stopped = (why, done, asked) => `${why} Read ${done} of ${count(asked, "question")}.`;
const lines = (id) => $(id).value.split("\n").map((line) => line.trim()).filter(Boolean);

const SAMPLE = `The Lowick kiln was built in 1842 by the Harbour Company, to burn lime for the new \
sea wall. It stands on the north pier, where barges could unload coal at high tide.

The last firing took place in March 1931. Since 1988 the kiln has been looked after by a local \
trust, which opens it to visitors on Saturdays. Entry costs £4, and children go free.`;

// The fields that outlive a reload. The API key is not among them.
const FLAGS = ["all_answers", "exact", "always_answer"];
const FIELDS = ["text", "questions", "choices", "top_k"];

let file = null; // An opened file. Its text stays out of the textarea, which would change CR to LF.
let pasted = ""; // The last paste, with the line ends that it came with.
let reply = null; // The results on show, with the text that they are about.
let selected = null; // The position of the chosen question, and the number of the chosen answer.
let running = null; // The AbortController of the request under way.
let opening = null; // A promise of whether the file under way opens.
let locked = null; // A file that waits for the API key.
let saving = null; // The timer of the next `remember`.

// Gives each line of the server's reply to `take`, and returns whether the whole reply came.
// A new request replaces the one under way.
async function post(path, body, doing, take) {
  running?.abort();
  const mine = (running = new AbortController());
  setBusy(true, doing);
  complain("");
  try {
    for await (const line of linesOf(await send(path, body, mine.signal))) {
      mine.signal.throwIfAborted();
      take(JSON.parse(line));
    }
    return true;
  } catch (error) {
    if (error.status === 401) locked = body instanceof File ? body : null;
    if (!mine.signal.aborted) complain(error instanceof Refusal ? error.message : NO_REPLY);
  } finally {
    if (running === mine) setBusy(false, "");
  }
  return false;
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const parts = chunk.value.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop();
    yield* parts;
  }
  if (rest) yield rest;
}

// Gives up the request under way, if there is one, and says why and how far it got.
function stop(why) {
  if (!running) return;
  const { hidden, value, max } = $("progress");
  running.abort();
  setBusy(false, hidden ? `${why} The file was not opened.` : stopped(why, value, max));
}

function setBusy(busy, status) {
  if (!busy) running = null;
  if (!busy && document.activeElement === $("stop")) $("ask").focus();
  document.body.classList.toggle("busy", busy);
  document.body.classList.toggle("stale", busy);
  $("stop").hidden = !busy;
  $("progress").hidden = true;
  $("status").textContent = status;
}

// Shows the document of the results, or else the opened file, or else the textarea.
function showDocument() {
  const drawn = reply ?? file;
  drawBlocks(drawn?.blocks);
  $("view").hidden = $("edit").hidden = !drawn;
  $("text").hidden = Boolean(drawn);
  $("sample").hidden = Boolean(drawn || $("text").value);
  $("edit").textContent = file ? "Close" : "Edit text";
  $("name").textContent = file?.document.name ?? "Document";
  const pages = file?.document.page_starts.length;
  $("size").textContent = pages
    ? count(pages, "page")
    : drawn ? count(drawn.characters, "character") : "";
  $("blank").hidden = !file?.note;
  $("blank").textContent = file?.note ?? "";
  $("answers").hidden = $("coverage").hidden = true;
  $("results").replaceChildren();
  selected = null;
  if (reply) addResults(0);
  rememberSoon();
}

function openFile(given) {
  locked = null;
  const mine = post(filePath(given), given, "Opening the file…", (opened) => {
    [file, reply] = [opened, null];
    file.document.name = given.name;
    showDocument();
    $("view").scrollTop = 0;
    $("questions").focus();
  }).finally(() => opening === mine && (opening = null));
  opening = mine;
}

// A textarea turns CRLF into LF. Until a paste is edited, it is read as it came.
function typedText() {
  const shown = $("text").value;
  return shown === pasted.replace(/\r\n?/g, "\n") ? pasted : shown;
}

async function ask() {
  const onlyOpening = locked && !lines("questions").length;
  if (locked) openFile(locked);
  if (onlyOpening) return;
  if (opening) $("status").textContent = "Opening the file, and then asking…";
  while (opening) if (!(await opening) && !opening) return;
  const source = file?.document ?? { text: typedText() };
  const [questions, choices] = [lines("questions"), lines("choices")];
  if (!source.text.trim()) return complain("Paste some text or open a file first.", $("text"));
  if (!questions.length) return complain("Write a question.", $("questions"));
  if (choices.length === 1) return complain("Give two or more options, or none.", $("choices"));
  const form = { ...source, questions };
  if (choices.length) form.choices = choices;
  if ($("top_k").value) form.top_k = $("top_k").valueAsNumber;
  for (const flag of FLAGS) if ($(flag).checked) form[flag] = true;

  const mine = { text: source.text, asked: questions.length, results: [], blocks: {} };
  const showProgress = () => {
    const done = mine.results.length;
    Object.assign($("progress"), { hidden: false, max: questions.length, value: done });
    const current = Math.min(done + 1, questions.length);
    $("status").textContent = `Reading question ${current} of ${questions.length}…`;
  };
  const finished = post("page/answers", JSON.stringify(form), "", (update) => {
    addUpdate(mine, update);
    showProgress();
  });
  showProgress();
  if (!(await finished)) return;
  const found = mine.results.filter((result) => result.prediction.answers?.length).length;
  $("status").textContent = `${found} of ${questions.length} answered`;
}

// An update has the results since the last one, and the blocks of the document that they change.
function addUpdate(mine, { results, blocks, ...rest }) {
  const before = mine.results.length;
  mine.results.push(...results);
  Object.assign(mine.blocks, blocks);
  reply = Object.assign(mine, rest);
  document.body.classList.remove("stale");
  if (!before) {
    showDocument();
    $("results").firstChild.scrollIntoView({ block: "nearest" });
    return;
  }
  const template = make("template", "");
  for (const [at, html] of Object.entries(blocks)) {
    template.innerHTML = html;
    $("view").children[at].replaceChildren(...template.content.firstChild.childNodes);
  }
  addResults(before);
  rememberSoon();
}

// Lists the results from a position on. The first answer is shown, unless the user has chosen.
function addResults(from) {
  reply.results.slice(from).forEach(({ question, prediction, marks }, n) => {
    const heading = make("button", "question", question);
    heading.dir = "auto";
    heading.onclick = () => choose(from + n);
    const buttons = marks.map((mark, k) => answerButton(prediction.answers[k], mark, from + n));
    const item = make("li", "", heading, ...buttons);
    if (prediction.error) item.append(make("p", "problem", prediction.error));
    else if (!marks.length) item.append(make("p", "none", "No answer"));
    if (prediction.unlocated) {
      const lost = count(prediction.unlocated, "quotation");
      item.append(make("p", "note", `Left out: ${lost} that the document does not contain.`));
    }
    $("results").append(item);
  });
  $("answers").hidden = false;
  $("escaped").hidden = !reply.escaped;
  const first = $("results").querySelector(".answer");
  if (selected) choose(...selected);
  else if (first) first.show();
  else paint(0);
}

function answerButton(answer, { number, unlikely }, question) {
  const spans = answer.spans ?? [];
  const words = make("span", "words", answer.text.replace(/\f/g, " "));
  words.dir = "auto";
  if (answer.value && answer.value !== answer.text) {
    words.prepend(make("span", "value", answer.value), " ");
  }
  const button = make("button", "answer", make("span", "number", number), words);
  button.classList.toggle("unlikely", unlikely);
  if (answer.score !== undefined) {
    const meter = make("i", "");
    meter.style.setProperty("--score", `${100 * answer.score}%`);
    const score = make("span", "score", meter, answer.score.toFixed(2));
    score.title = "Score";
    button.append(score);
  }
  const evidence = spans.length ? "its evidence is marked" : "no evidence was found";
  const details = [
    unlikely && "Unlikely",
    answer.rival && "The text also gives a different answer",
    answer.generated && `In the model's own words; ${evidence}`,
    answer.choice !== undefined && `Option ${answer.choice + 1}`,
    answer.page && `Page ${answer.page}`,
    answer.ocr && "from OCR",
    !answer.generated && spans.length > 1 && `${spans.length} linked fragments`,
  ].filter(Boolean);
  if (details.length) button.append(make("span", "quiet", details.join(" · ")));
  button.dataset.mark = `a${number}`;
  button.show = () => {
    choose(question, number);
    if (spans.length) reveal($(`a${number}`));
  };
  button.onclick = () => {
    button.show();
    $("document").scrollIntoView({ block: "nearest" });
  };
  return button;
}

function choose(at, number) {
  selected = [at, number];
  paint(at, number);
}

// Shows what was read for one question, and outlines one of its answers.
function paint(at, number) {
  const { question, prediction, marks, unread } = reply.results[at];
  [...$("results").children].forEach((item, n) => item.classList.toggle("chosen", n === at));
  $("results").querySelector("[aria-current]")?.removeAttribute("aria-current");
  $("results").querySelector(`[data-mark="a${number}"]`)?.setAttribute("aria-current", "true");
  for (const run of $("view").querySelectorAll("[data-marks]")) {
    const piece = Number(run.dataset.marks.match(/u(\d+)/)?.[1]);
    run.classList.toggle("sr-unread", unread.some(([start, end]) => start <= piece && piece < end));
    run.classList.toggle("sr-current", run.dataset.marks.split(" ").includes(`a${number}`));
  }
  const stretch = (className, start, end) => {
    const element = make("i", className);
    element.style.left = `${(100 * start) / reply.characters}%`;
    if (end) element.style.width = `${(100 * (end - start)) / reply.characters}%`;
    return element;
  };
  const likely = (prediction.answers ?? []).filter((_, n) => !marks[n].unlikely);
  const found = likely.flatMap((answer) => answer.spans ?? []);
  const read = [...unread, [reply.characters]].map(([end], n) => [unread[n - 1]?.[1] ?? 0, end]);
  $("strip").replaceChildren(
    ...read.filter(([start, end]) => start < end).map((span) => stretch("read", ...span)),
    ...found.map(([start]) => stretch("tick", start)),
  );
  const percent = Math.floor(100 * prediction.read) || "under 1";
  const share = unread.length ? `${percent}% of` : "all";
  $("share").textContent = `Read ${share} the text for “${question}”`;
  $("legend").hidden = !unread.length;
  $("coverage").hidden = prediction.read === undefined;
}

// Keeps the work in this tab's history entry, so that it outlives a reload or a visit to another
// page. Unlike sessionStorage, that holds a large document. Returns whether it worked.
function remember() {
  clearTimeout(saving);
  const fields = Object.fromEntries([
    ...FIELDS.map((id) => [id, { value: $(id).value }]),
    ...FLAGS.map((id) => [id, { checked: $(id).checked }]),
  ]);
  // If the browser has no room for the results, the document matters more.
  const saved = [reply, null].some((kept) => {
    try {
      history.replaceState({ fields, pasted, file, reply: kept }, "");
      return true;
    } catch {
      return false;
    }
  });
  if (saved) saving = null;
  return saved;
}

function rememberSoon() {
  clearTimeout(saving);
  saving = setTimeout(remember, 400);
}

function restore({ fields, ...rest }) {
  for (const [id, state] of Object.entries(fields)) Object.assign($(id), state);
  ({ pasted, file, reply } = rest);
  const changed = $("choices").value || $("top_k").value || FLAGS.some((id) => $(id).checked);
  $("form").querySelector("details").open = Boolean(changed);
  showDocument();
  if (reply && reply.results.length < reply.asked) {
    $("status").textContent = stopped("Stopped.", reply.results.length, reply.asked);
  }
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
$("form").addEventListener("invalid", () => ($("form").querySelector("details").open = true), true);
$("stop").onclick = () => stop("Stopped.");
$("open").onclick = () => $("file").click();
$("file").onchange = () => {
  if ($("file").files.length) openFile($("file").files[0]);
  $("file").value = "";
};
$("text").onpaste = (event) => (pasted = event.clipboardData.getData("text/plain"));
$("text").oninput = () => {
  stop("Stopped, because the text changed.");
  locked = null;
  $("sample").hidden = Boolean($("text").value);
};
$("edit").onclick = () => {
  $("status").textContent = "";
  stop("Stopped.");
  file = reply = null;
  showDocument();
  $("text").focus();
};
$("sample").onclick = () => {
  stop("Stopped.");
  locked = opening = null;
  $("text").value ||= SAMPLE;
  $("questions").value ||= "Who built the kiln?\nOn which days is it open to visitors?\nHow tall is the lighthouse?";
  $("ask").focus();
  ask();
};
$("csv").onclick = () => save("answers.csv", "text/csv", reply.csv);
$("txt").onclick = () => save("document.txt", "text/plain", reply.text);
$("json").onclick = () => {
  // Each row has the text that its offsets count in. The rows share one copy of it in memory.
  const context = new Blob([JSON.stringify(reply.text)]);
  const rows = reply.results.flatMap(({ question, prediction }, at) => {
    const fields = JSON.stringify({ question, ...prediction }).slice(0, -1);
    return [at ? ",\n" : "", fields, ',"context":', context, "}"];
  });
  save("answers.json", "application/json", "[\n", ...rows, "\n]\n");
};
$("view").onclick = (event) => {
  const mark = event.target.closest("[data-marks]")?.dataset.marks.match(/a\d+/)?.[0];
  if (!mark || !getSelection().isCollapsed) return;
  const button = $("results").querySelector(`[data-mark="${mark}"]`);
  button.show();
  button.focus();
};
$("strip").onclick = (event) => {
  const { left, width } = $("strip").getBoundingClientRect();
  const offset = (reply.characters * (event.clientX - left)) / width;
  const blocks = [...$("view").children];
  const block = blocks.findLast((one) => Number(one.dataset.start) <= offset) ?? blocks[0];
  const { start, end } = block.dataset;
  layOutAround(offset);
  const depth = (block.offsetHeight * (offset - start)) / (end - start);
  $("view").scrollTop = block.offsetTop + depth - $("view").clientHeight / 3;
};
$("results").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...$("results").querySelectorAll("button")];
  const next = buttons[buttons.indexOf(event.target) + step];
  next?.click();
  next?.focus();
};
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  $("form").requestSubmit();
});
onDrop(async (files) => {
  if (files.length === 1) return openFile(files[0]);
  await restoreGrid();
  if (await addFiles(files)) location.assign("grid");
});
addEventListener("input", rememberSoon);
addEventListener("beforeunload", (event) => {
  // The browser asks before it leaves work that could not be kept.
  if (opening || (saving && !remember())) event.preventDefault();
});
if (history.state) restore(history.state);
