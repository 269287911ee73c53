// A text that a network has read, and ways to write more. Long jobs are generators that yield
// after each character, so that the page can share its time between them and the user.

const SPELLING = 13.92; // ln of the number of code points

const likeliest = (scores) => scores.reduce((best, x, k) => (x > scores[best] ? k : best), 0);

class Reading {
  /** For each character: its id and surprise, the guesses at it, and the state after it. */
  steps = [];

  constructor(network, alphabet) {
    Object.assign(this, { network, alphabet, fresh: network.step(null, alphabet.start) });
    this.keep(0);
  }

  /** Forget all but the first `count` characters. */
  keep(count) {
    this.steps.length = count;
    this.state = this.steps.at(-1)?.state ?? this.fresh;
    this.head = this.network.head(this.state);
    this.logProbs = predict(this.head); // of the next character
  }

  /** As in scoring/cursor.py, the model passes over a character that it lacks. */
  add(character, written = false) {
    const { network, alphabet, logProbs, state } = this;
    const last = this.steps.at(-1)?.last ?? (alphabet.folded && alphabet.lines ? " " : "");
    const id = alphabet.id(character);
    const step = { character, id, written, known: id !== alphabet.start, bits: 0, last, state };
    step.read = step.known && (written || !alphabet.merges(last, character));
    if (step.read) {
      step.bits = -logProbs[id] / Math.LN2;
      step.predicted = likeliest(logProbs);
      if (network.isRbm) step.reconstructed = likeliest(reconstruct(this.head, id));
      [step.last, step.state] = [character, network.step(state, alphabet.input(id))];
    } else if (!step.known) {
      step.bits = (SPELLING - logProbs.reduce((a, b) => Math.min(a, b))) / Math.LN2;
    }
    this.keep(this.steps.push(step));
  }

  /** Become this text, reading only what differs from the present one. */
  *read(text) {
    const characters = this.alphabet.normalise(text);
    const differs = this.steps.findIndex((s, t) => s.written || s.character !== characters[t]);
    if (differs >= 0) this.keep(differs);
    for (const character of characters.slice(this.steps.length)) yield this.add(character);
  }

  /** Draw up to `length` more characters, or as far as the end of a list's item. */
  *write(length, temperature) {
    for (let n = 0; n < length; n++) {
      const id = draw(this.logProbs, temperature());
      yield this.add(this.alphabet.symbols[id], true);
      if (id === this.alphabet.lineEnd) return;
    }
  }
}

function draw(logProbs, temperature) {
  const best = likeliest(logProbs);
  if (temperature === 0) return best;
  const weights = logProbs.map((x) => Math.exp((x - logProbs[best]) / temperature));
  let left = Math.random() * weights.reduce((a, b) => a + b);
  const id = weights.findIndex((weight) => (left -= weight) < 0);
  return id < 0 ? best : id;
}

/** Whether a sorted array has this value. */
function has(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    [low, high] = sorted[middle] < value ? [middle + 1, high] : [low, middle];
  }
  return sorted[low] === value;
}

/** Add to `found` up to `count` items that start with the prompt and whose hashes are new. */
function* findItems(reading, found, { hashes, prompt, length, temperature, count }) {
  for (let tries = 0; tries < 20 * count && found.size < count; tries++) {
    yield* reading.read(prompt);
    yield* reading.write(length, temperature);
    const line = reading.alphabet.normalise(reading.steps.map((s) => s.character).join(""));
    const item = line.slice(0, -1).join("");
    if (line.at(-1) === "\n" && item.trim() && !has(hashes, lineHash(line))) found.add(item);
    if (temperature() === 0) return; // every try would be the same
  }
}
