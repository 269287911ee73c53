// Load the model from the page, and join it to the controls.

const ITEMS = 12;
const PACE = 2; // characters a frame, which is slow enough to watch
const BUDGET = 10; // milliseconds of work a frame

function decode(name, Type) {
  const text = atob($(`array.${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

const decoded = {};
const weights = (name, index = 0) =>
  (decoded[`${name}.${index}`] ??= decode(`${name}.${index}`, Float32Array));

const model = JSON.parse($("model").textContent);
const alphabet = new Alphabet(model);
const network = new (model.kind === "rbm" ? Rbm : Recurrent)(model.shape, weights);
const hashes = decode("items", BigUint64Array);
const reading = new Reading(network, alphabet);
const textView = new TextView();
const found = new Set();
const temperature = () => $("temperature").valueAsNumber;

let job = null; // a generator, which yields true to wait for the next frame
let writing = false;
let frame = 0;

function start(next, writes = false) {
  [job, writing] = [next, writes];
  $("status").textContent = "";
  frame ||= requestAnimationFrame(work);
  showBusy();
}

function work() {
  const end = performance.now() + BUDGET;
  while (job && performance.now() < end) {
    const { done, value: waits } = job.next();
    if (done) [job, writing] = [null, false];
    if (waits) break;
  }
  frame = job ? requestAnimationFrame(work) : 0;
  show();
}

function showBusy() {
  $("text").setAttribute("aria-busy", frame !== 0);
  $("stop").setAttribute("aria-disabled", !writing); // `disabled` would drop the keyboard's focus
}

function show() {
  const last = model.shape.width - 1;
  const unit = Math.max(0, Math.min(Math.round($("unit").valueAsNumber) || 0, last));
  const byUnit = $("by-unit").checked;
  textView.show(reading, byUnit ? unit : null);
  const scale = !byUnit ? "surprise" : model.kind === "rbm" ? "positive" : "signed";
  const ends = { surprise: ["0", `${MOST_BITS} bits`], positive: ["0", "1"], signed: ["−1", "1"] };
  $("scale").className = scale;
  [$("low").textContent, $("high").textContent] = ends[scale];
  $("degrees").textContent = temperature().toFixed(2);
  showBars(reading);
  showFigures(reading);
  showItems(found);
  if (network.isRbm) showGuesses(reading);
  showBusy();
}

function readPrompt() {
  start(reading.read($("prompt").value));
  const limit = $("prompt").maxLength;
  if ($("prompt").value.length >= limit) {
    $("status").textContent =
      `The prompt ends at its limit of ${limit.toLocaleString("en")} characters.`;
  }
}

function* write() {
  yield* reading.read($("prompt").value);
  for (const _ of reading.write(model.length, temperature)) yield reading.steps.length % PACE === 0;
}

function* newItems() {
  found.clear();
  $("items").replaceChildren();
  yield* reading.read($("prompt").value);
  const prompt = $("prompt").value.split("\n").at(-1);
  const search = { hashes, prompt, length: model.length, temperature, count: ITEMS };
  yield* findItems(new Reading(network, alphabet), found, search);
  if (found.size < ITEMS) {
    $("status").textContent =
      `Found ${found.size} of ${ITEMS}: try a higher temperature or a shorter prompt.`;
  }
}

const hasWritten = () => reading.steps.at(-1)?.written;

function stop() {
  if (writing) start(hasWritten() ? null : reading.read($("prompt").value));
}

/** A chosen character goes at the end of the text: after what the model wrote, or in the prompt. */
function take(symbol) {
  if (hasWritten()) {
    reading.add(symbol, true);
    start(null);
  } else {
    $("prompt").value += symbol;
    readPrompt();
  }
}

function onButton(id, action) {
  $(id).addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) action(button);
  });
}

onButton("write", () => start(write(), true));
onButton("stop", stop);
onButton("invent", () => start(newItems(), true));
onButton("bars", (bar) => take(alphabet.symbols[bar.value]));
onButton("items", (item) => {
  $("prompt").value = item.textContent;
  readPrompt();
});
$("prompt").addEventListener("input", readPrompt);
$("prompt").addEventListener("keydown", (event) => {
  const isSymbol = alphabet.ids.has("\n") && !alphabet.lines;
  if (
    event.key === "Enter" &&
    !event.isComposing &&
    (event.ctrlKey || event.metaKey || !isSymbol)
  ) {
    event.preventDefault();
    $("write").click();
  }
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && stop());
$("unit").addEventListener("input", () => ($("by-unit").checked = true));
for (const id of ["temperature", "colours"]) $(id).addEventListener("input", show);

$("unit").max = model.shape.width - 1;
$("list").hidden = !alphabet.lines;
$("guesses").hidden = !network.isRbm;
if (alphabet.symbols.some((symbol) => symbol >= "\u2e80")) $("guesses").className = "wide"; // CJK
$("folds").hidden = !alphabet.folded;
readPrompt();
