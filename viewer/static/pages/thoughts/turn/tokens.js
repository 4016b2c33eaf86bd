// Unpacks a round's tokens. They come in the database's own columns, which is far quicker than an object each.

const PARTS = ["thinking", "answer"];
const chance = (scaled) => Math.exp(scaled / -10_000);

/** Gives each round `tokens.thinking` and `tokens.answer`: null, or lists of [text, probability, runners-up, forced, index in the turn]. */
export function unpackTokens(rounds) {
  let before = 0;
  for (const round of rounds) {
    const size = round.tokens?.word?.length ?? 0;
    unpackRound(round, before);
    before += size;
  }
}

function unpackRound(round, before) {
  const { texts, ids, word, part, logprob, others, other_word: otherWord, other_logprob: otherLogprob } = round.tokens ?? {};
  /** @type {[any[][], Set<number>]} */
  const [lists, forced] = [[[], []], new Set(round.tokens?.forced)];
  let [next, thought] = [0, 0];
  word?.forEach((index, at) => {
    const runnersUp = [];
    for (const end = next + others[at]; next < end; next++) runnersUp.push([texts[otherWord[next]], chance(otherLogprob[next])]);
    const p = logprob[at] == null || forced.has(at) ? null : chance(logprob[at]);
    lists[part[at]]?.push([texts[index], p, runnersUp, forced.has(at), before + at]);
    if (part[at] === 0 && (logprob[at] != null || ids[index] != null)) thought++;
  });
  // Imported tokens may not spell their text, and then cannot be laid over it.
  const spelling = (list, text) => (list.length && list.map(([piece]) => piece).join("") === text ? list : null);
  const wholes = [round.reasoning, round.answer];
  round.tokens = Object.fromEntries(PARTS.map((name, index) => [name, spelling(lists[index], wholes[index])]));
  round.thinking_tokens = thought || round.thinking_tokens;
}
