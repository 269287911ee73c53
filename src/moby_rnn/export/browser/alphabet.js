// Text to ids, by the rule of text/alphabet.py. The id V is any character that the alphabet lacks.

const JOINER = /[\u00ad\u200c\u200d\u2060]/; // these and soft hyphens sit inside words
const LETTER = /(?!\p{Variation_Selector})[\p{L}\p{N}\p{M}]/u;

class Alphabet {
  constructor({ symbols, folded, lines }) {
    Object.assign(this, { symbols, folded, lines });
    this.ids = new Map(symbols.map((symbol, id) => [symbol, id]));
    this.start = symbols.length;
    this.lineEnd = lines ? this.ids.get("\n") : -1;
  }

  /** The text as the model sees it: one string for each character. */
  normalise(text) {
    text = text.replaceAll("\ufeff", "").replace(/\r\n?/g, "\n").normalize("NFC");
    if (this.folded) text = text.toUpperCase().normalize("NFC");
    const characters = [];
    for (let character of text) {
      if (this.folded && !this.ids.has(character) && !LETTER.test(character)) {
        if (JOINER.test(character)) continue;
        character = " ";
      }
      if (!(this.separates(character) && this.separates(characters.at(-1)))) {
        characters.push(character);
      } else if (character === "\n") {
        characters[characters.length - 1] = character; // a run with a line end is a line end
      }
    }
    return characters;
  }

  separates(character) {
    return (this.folded && character === " ") || (this.lines && character === "\n");
  }

  /** Whether a separator adds nothing to the last character that was read. */
  merges(last, character) {
    return this.separates(character) && this.separates(last) && [" ", last].includes(character);
  }

  id(character) {
    return this.ids.get(character) ?? this.start;
  }

  /** What the model reads after this symbol. */
  input(id) {
    return id === this.lineEnd ? this.start : id;
  }
}

/** The hash by which a model file knows the items of its list: Σ code · R^place, in 64 bits. */
function lineHash(characters) {
  let [sum, power] = [0n, 1n];
  for (const character of characters) {
    power = BigInt.asUintN(64, power * 0x9e3779b97f4a7c15n);
    sum += power * BigInt(character.codePointAt(0));
  }
  return BigInt.asUintN(64, sum);
}
