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
