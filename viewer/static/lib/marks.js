// Wraps stretches of text that is already on the page, whatever elements they cross.

const MOST_MATCHES = 500;

/** The server counts code points, and JavaScript counts UTF-16 units. */
export function unitsBefore(text, codePoints) {
  return /[\ud800-\udbff]/.test(text) ? [...text].slice(0, codePoints).join("").length : codePoints;
}

/** Each range is `{start, end, wrapper}`, and they do not overlap. Gives the new elements of each. */
export function wrapRanges(root, ranges) {
  const nodes = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let offset = 0, node; ranges.length && (node = walker.nextNode()) instanceof Text; offset += node.length) {
    nodes.push({ node, offset });
  }
  const made = new Map();
  // From the end, so that splitting a node leaves the earlier offsets as they were.
  for (const range of ranges.toSorted((a, b) => b.start - a.start)) {
    const pieces = [];
    while (nodes.length && nodes[nodes.length - 1].offset >= range.end) nodes.pop();
    for (let index = nodes.length - 1; index >= 0; index--) {
      const { node, offset } = nodes[index];
      if (offset + node.length <= range.start) break;
      if (range.end < offset + node.length) node.splitText(range.end - offset);
      const inside = range.start > offset ? node.splitText(range.start - offset) : node;
      const wrapper = range.wrapper();
      inside.replaceWith(wrapper);
      wrapper.append(inside);
      pieces.unshift(wrapper);
    }
    made.set(range, pieces);
  }
  return ranges.map((range) => made.get(range));
}

export function unwrap(element) {
  element.replaceWith(...element.childNodes);
}

// The search ignores case, accents and the shape of quotes. This keeps the length, so that offsets carry over.
const folded = (text) =>
  text
    .replace(/[A-ZÀ-ԯḀ-ỿ]/g, (letter) => letter.normalize("NFD")[0].toLowerCase()[0])
    .replace(/[‘’‚]/g, "'")
    .replace(/[“”„]/g, '"');

export function markTerms(root, terms) {
  if (!terms.length) return root;
  const escaped = terms.map((term) => folded(term).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(escaped.map((term) => (/^\w/.test(term) ? `(?<![a-z0-9])${term}` : term)).join("|"), "g");
  const matches = [...folded(root.textContent).matchAll(pattern)].slice(0, MOST_MATCHES);
  const wrapper = () => document.createElement("mark");
  wrapRanges(
    root,
    matches.map((match) => ({ start: match.index, end: match.index + match[0].length, wrapper })),
  );
  return root;
}
