// The equations of docs/models.md. A network has:
//   step(state, x)   the state after the input x, from null at first; no state is ever changed
//   head(state)      what predicts the next symbol: its bias, and for an RBM, `a` and U
//   units(state)     the hidden units

const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const plus = (a, b) => a.map((x, j) => x + b[j]);
const row = (matrix, index, size) => matrix.subarray(index * size, (index + 1) * size);

/** x·W + b. Four rows are taken at once, which saves most of the writes. */
function affine(x, w, b) {
  const size = w.length / x.length;
  const out = new Float64Array(b ?? size);
  let i = 0;
  for (; i + 4 <= x.length; i += 4) {
    const [x0, x1, x2, x3] = x.subarray(i, i + 4);
    const [w0, w1, w2, w3] = [0, 1, 2, 3].map((n) => row(w, i + n, size));
    for (let j = 0; j < out.length; j++)
      out[j] += x0 * w0[j] + x1 * w1[j] + x2 * w2[j] + x3 * w3[j];
  }
  for (; i < x.length; i++) {
    for (let j = 0; j < size; j++) out[j] += x[i] * w[i * size + j];
  }
  return out;
}

function logSoftmax(scores) {
  const top = scores.reduce((a, b) => Math.max(a, b));
  const total = Math.log(scores.reduce((sum, score) => sum + Math.exp(score - top), 0));
  return scores.map((score) => score - top - total);
}

const exponentials = new WeakMap();

/** ln p of each symbol. In an RBM its score is bias + Σ softplus(a + U[k]). */
function predict({ bias, a, u }) {
  const scores = Float64Array.from(bias);
  if (!u) return logSoftmax(scores);
  // softplus(a + u) = softplus(a) + ln(σ(−a) + σ(a)·eᵘ), and all symbols share the first term.
  // |U| ≤ 20, so 32 of the factors can be multiplied before a logarithm is needed.
  if (!exponentials.has(u)) exponentials.set(u, u.map(Math.exp));
  const [powers, on, off] = [exponentials.get(u), a.map(sigmoid), a.map((x) => sigmoid(-x))];
  for (let k = 0, at = 0; k < scores.length; k++) {
    for (let first = 0; first < a.length; first += 32) {
      const last = Math.min(first + 32, a.length);
      let product = 1;
      for (let j = first; j < last; j++) product *= off[j] + on[j] * powers[at++];
      scores[k] += Math.log(product);
    }
  }
  return logSoftmax(scores);
}

/** Show an RBM the symbol x along with its context, and ask for it back: U·σ(a + U[x]) + bias. */
function reconstruct({ bias, a, u }, x) {
  const hidden = plus(a, row(u, x, a.length)).map(sigmoid);
  const scores = Float64Array.from(bias);
  for (let k = 0, at = 0; k < scores.length; k++) {
    for (let j = 0; j < hidden.length; j++) scores[k] += hidden[j] * u[at++];
  }
  return scores;
}

class Rbm {
  isRbm = true;

  constructor(shape, weights) {
    Object.assign(this, { shape, weights });
  }

  step(state, x) {
    const { symbols, width, positions, lines } = this.shape;
    const { reset_every: resetEvery, word_ends: wordEnds } = this.shape;
    const byWord = wordEnds.length > 0;
    const rewinds = x === symbols ? lines || byWord : wordEnds.includes(x);
    const counter = rewinds || !state ? 0 : state.counter;
    const p = byWord ? Math.min(counter, positions - 1) : counter % positions;
    let context = Float64Array.from(this.weights("fresh"), sigmoid);
    let hidden = context;
    if (x !== symbols) {
      hidden = plus(state.a, row(this.weights("U", state.p), x, width)).map(sigmoid);
      if (!resetEvery || counter % resetEvery) context = hidden;
    }
    const a = affine(context, this.weights("W", p), row(this.weights("b_h"), p, width));
    return { a, p, hidden, counter: counter + 1 };
  }

  head({ a, p }) {
    return { bias: row(this.weights("b_v"), p, this.shape.symbols), a, u: this.weights("U", p) };
  }

  units(state) {
    return state.hidden;
  }
}

const CELLS = {
  tanh: (u, z) => ({ h: plus(z, u).map(Math.tanh) }),
  gru(u, z, { h }) {
    const n = h.length; // u holds (new, reset, keep) and z holds (reset, keep, new)
    const step = (old, j) => {
      const [reset, keep] = [sigmoid(u[n + j] + z[j]), sigmoid(u[2 * n + j] + z[n + j])];
      return keep * old + (1 - keep) * Math.tanh(u[j] + reset * z[2 * n + j]);
    };
    return { h: h.map(step) };
  },
  lstm(u, z, state) {
    const sum = plus(z, u);
    const [i, f, g, o] = [0, 1, 2, 3].map((gate) => row(sum, gate, state.h.length));
    const c = state.c.map((old, j) => sigmoid(f[j]) * old + sigmoid(i[j]) * Math.tanh(g[j]));
    return { h: c.map((value, j) => sigmoid(o[j]) * Math.tanh(value)), c };
  },
};

class Recurrent {
  constructor(shape, weights) {
    Object.assign(this, { shape, weights, isRbm: shape.rbm_width > 0 });
  }

  step(state, x) {
    const { symbols, width, layers, cell } = this.shape;
    const [fresh, zeros, next] = [this.weights("fresh"), new Float64Array(width), []];
    let u = x === symbols ? fresh : row(this.weights("table"), x, fresh.length);
    for (let layer = 0; layer < layers; layer++) {
      if (layer) u = affine(next[layer - 1].h, this.weights("W_in", layer - 1));
      const old = x === symbols ? { h: zeros, c: zeros } : state[layer];
      const z = affine(old.h, this.weights("W", layer), row(this.weights("b"), layer, u.length));
      next.push(CELLS[cell](u, z, old));
    }
    return next;
  }

  head(state) {
    const h = this.units(state);
    const bias = affine(h, this.weights("W_y"), this.weights("b_y"));
    if (!this.isRbm) return { bias };
    return { bias, a: affine(h, this.weights("W_a"), this.weights("b_a")), u: this.weights("U") };
  }

  units(state) {
    return state.at(-1).h;
  }
}
