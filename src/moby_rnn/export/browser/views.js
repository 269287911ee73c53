// Draw a reading. The model's characters only ever reach the page as text nodes.

const $ = (id) => document.getElementById(id);
const BLANKS = new Map([
  [" ", "␣"],
  ["\n", "↵"],
  ["\t", "⇥"],
]);
const NAMES = new Map([
  [" ", "space"],
  ["\n", "line end"],
  ["\t", "tab"],
]);
const MOST_BITS = 8; // the surprise that has the deepest colour
const BARS = 10;
const COLUMNS = 48;

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** A character as something that can be seen by itself. */
function glyph(character) {
  const code = character.codePointAt(0);
  if (BLANKS.has(character)) return BLANKS.get(character);
  if (code < 32) return String.fromCodePoint(0x2400 + code);
  if (/\p{M}/u.test(character)) return `◌${character}`;
  return /[\p{C}\p{Z}]/u.test(character) ? "▯" : character;
}

/** A character among others: white space keeps its effect, and control codes are shown. */
function inText(character) {
  if (character === "\n") return "↵\n";
  return character < " " && character !== "\t" ? glyph(character) : character;
}

function percent(share) {
  if (share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
}

/** The text, coloured by surprise or, unless `unit` is null, by that hidden unit. */
class TextView {
  shown = [];
  unit = null;

  show({ steps, network }, unit) {
    const box = $("text");
    const follows = box.scrollTop + box.clientHeight >= box.scrollHeight - 8;
    while (this.shown.length && this.shown.at(-1) !== steps[this.shown.length - 1]) {
      this.shown.pop();
      box.lastChild.remove();
    }
    const painted = unit === this.unit ? this.shown.length : 0;
    for (const step of steps.slice(this.shown.length)) {
      const span = element("span", "", inText(step.character));
      span.classList.toggle("typed", !step.written);
      span.classList.toggle("unknown", !step.known);
      box.append(span);
      this.shown.push(step);
    }
    for (let t = painted; t < steps.length; t++) {
      const value = unit === null ? null : network.units(steps[t].state)[unit];
      this.paint(box.childNodes[t], steps[t], value);
    }
    this.unit = unit;
    if (follows) box.scrollTop = box.scrollHeight;
  }

  paint(span, { known, bits }, value) {
    const surprise = Math.min(bits / MOST_BITS, 1);
    const colour = value === null ? "warm" : value < 0 ? "negative" : "cool";
    span.style.backgroundColor = `rgb(var(--${colour}) / ${0.7 * Math.abs(value ?? surprise)})`;
    if (value !== null) span.title = value.toFixed(2);
    else span.title = known ? `${bits.toFixed(1)} bits` : "not in the model's alphabet";
  }
}

/** The buttons are made once and relabelled, so that the keyboard keeps its place. */
function showBars({ logProbs, alphabet }) {
  const order = [...logProbs.keys()].sort((a, b) => logProbs[b] - logProbs[a]).slice(0, BARS);
  order.forEach((id, place) => {
    const bar =
      $("bars").children[place] ??
      $("bars").appendChild($("bar").content.firstElementChild.cloneNode(true));
    const [symbol, share] = [alphabet.symbols[id], Math.exp(logProbs[id])];
    bar.value = id;
    bar.setAttribute("aria-label", `${NAMES.get(symbol) ?? glyph(symbol)}, ${percent(share)}`);
    bar.querySelector(".symbol").textContent = glyph(symbol);
    bar.querySelector(".fill").style.width = `${100 * share}%`;
    bar.querySelector(".share").textContent = percent(share);
  });
}

function showFigures({ steps }) {
  const bits = steps.reduce((sum, step) => sum + step.bits, 0) / steps.length;
  const unknown = steps.filter((step) => !step.known).length;
  $("figures").textContent = [
    steps.length && `${bits.toFixed(2)} bits per character`,
    unknown && `${unknown} not in the alphabet`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The end of the text, over the RBM's guess at each character before and after it saw it. */
function showGuesses({ steps, alphabet }) {
  const read = steps.filter((step) => step.read);
  const recent = read.slice(-COLUMNS);
  for (const key of ["id", "predicted", "reconstructed"]) {
    const cell = (step) =>
      element("span", step[key] === step.id ? "" : "wrong", glyph(alphabet.symbols[step[key]]));
    $(`row-${key}`).replaceChildren(...recent.map(cell).reverse());
    if (key === "id") continue;
    const right = read.filter((step) => step[key] === step.id).length;
    $(`right-${key}`).textContent = read.length
      ? `${Math.round((100 * right) / read.length)}%`
      : "";
  }
}

function showItems(found) {
  for (const item of [...found].slice($("items").children.length)) {
    $("items")
      .appendChild(element("li"))
      .append(element("button", "", item));
  }
}
