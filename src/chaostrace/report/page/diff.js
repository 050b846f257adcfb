/** For each of two texts, its words, each with whether the other lacks it. From their longest common subsequence. */
function differingWords(first, second) {
  const [left, right] = [first, second].map((text) => text.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? []);
  const width = right.length + 1;
  const longest = new Uint16Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] = left[i] === right[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const sides = [[], []];
  const add = (side, text, differs) => {
    const last = sides[side].at(-1);
    if (last?.differs === differs) last.text += text;
    else sides[side].push({ text, differs });
  };
  for (let i = 0, j = 0; i < left.length || j < right.length; ) {
    if (left[i] === right[j]) {
      add(0, left[i++], false);
      add(1, right[j++], false);
    } else if (j === right.length || (i < left.length && longest[(i + 1) * width + j] >= longest[i * width + j + 1])) {
      add(0, left[i++], true);
    } else {
      add(1, right[j++], true);
    }
  }
  return sides;
}

/** Two payloads side by side, with what differs marked. One box serves if they are the same, or there is no twin. */
function payloads({ texts, cutBefore = 0, cutAfter = [0, 0] }, titles, absent = ["Not captured", "Not captured"]) {
  const comparable = texts.every((text) => text != null);
  const same = comparable && texts[0] === texts[1] && cutAfter[0] === cutAfter[1];
  let words = comparable && !same ? differingWords(...texts) : null;
  // Marking nearly every word would only make both harder to read.
  const shared = words?.[0].reduce((sum, { text, differs }) => sum + (differs ? 0 : text.trim().length), 0);
  if (words && texts.every((text) => text.length > 60 && shared < 0.3 * text.length)) words = null;
  const note = (text) => h("span", { class: "cut" }, text);
  const box = (side, title) =>
    h(
      "div",
      {},
      title && h("h5", {}, title),
      texts[side] == null
        ? h("p", { class: "muted" }, absent[side])
        : h(
            "pre",
            { tabindex: 0 },
            cutBefore > 0 && note(`${count(cutBefore)} characters cut, the same in both`),
            words?.[side].map(({ text, differs }) => (differs && text.trim() ? h(side ? "ins" : "del", {}, text) : text)) ?? texts[side],
            texts[side] === "" && h("span", { class: "muted" }, "(empty)"),
            cutAfter[side] > 0 && note(`${count(cutAfter[side])} more characters cut`),
          ),
    );
  if (!titles) return box(1);
  return same ? box(1, "The same in both") : h("div", { class: "halves" }, box(0, titles[0]), box(1, titles[1]));
}
