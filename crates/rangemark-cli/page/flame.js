// The call tree as a flame graph, with its roots at the top.

import { button, byId, explain, make, onKeys } from "./dom.js";

const FRAME_HEIGHT = 22;
/** A frame that takes less of the width than this is not drawn until one zooms in. */
const NARROWEST = 0.002;

/**
 * @param {Tree} tree
 * @param {Name[]} names
 * @param {(row: number | null) => number[]} childrenOf
 * @param {(row: number) => void} choose
 */
export function showFlame({ rows, runs }, names, childrenOf, choose) {
  const [box, modes] = [byId("flame", HTMLElement), byId("flame-modes", HTMLElement)];
  /** Which of a row's frames is drawn: the host's, or the GPU's. */
  let side = 0;
  /** @type {number | null} */
  let root = null;
  let query = "";
  /** @type {HTMLElement[]} */
  let frames = [];
  const widthOf = (/** @type {number} */ row) => rows[row].frames[side].width;

  /** @param {number | null} row */
  function zoom(row) {
    root = row;
    draw();
    frames.find((frame) => frame.tabIndex === 0)?.focus({ preventScroll: true });
    if (row !== null) choose(row);
  }

  function draw() {
    const plot = make("div", "plot");
    let levels = 0;
    frames = [];
    /** @param {Name | null} name @param {string} text @param {number | null} row @param {number[]} place */
    const add = (name, text, row, [left, width, level]) => {
      const frame = button("frame", () => zoom(row), name?.text ?? "all", make("span", "", text));
      const isTinted = name && runs.length === 0;
      Object.assign(frame.style, {
        left: `${100 * left}%`,
        width: `${100 * width}%`,
        top: `${level * FRAME_HEIGHT}px`,
      });
      if (isTinted) frame.style.background = name.color;
      frame.classList.add((row !== null && rows[row].change) || "same");
      frame.classList.toggle("dimmed", !!name && !name.text.toLowerCase().includes(query));
      frame.tabIndex = row === root && !frames.some((it) => it.tabIndex === 0) ? 0 : -1;
      frames.push(frame);
      levels = Math.max(levels, level + 1);
    };
    /** @param {number | null} parent @param {number} left @param {number} scale @param {number} level */
    const addInside = (parent, left, scale, level) => {
      const works = parent === null || side === 0 ? [] : rows[parent].works;
      const parts = [
        ...childrenOf(parent).map((row) => ({
          row,
          name: rows[row].name,
          frame: rows[row].frames[side],
        })),
        ...works.map((work) => ({ ...work, row: null })),
      ];
      let x = left;
      for (const { row, name, frame } of parts.sort((a, b) => b.frame.width - a.frame.width)) {
        if (!(frame.width * scale >= NARROWEST)) break;
        add(names[name], frame.text, row ?? parent, [x, frame.width * scale, level]);
        if (row !== null) addInside(row, x, scale, level + 1);
        x += frame.width * scale;
      }
    };
    const above = [];
    for (let row = root; row !== null; row = rows[row].parent) above.unshift(row);
    add(null, root === null ? "" : "zoom out", null, [0, 1, 0]);
    above.forEach((row, level) => {
      add(names[rows[row].name], rows[row].frames[side].text, row, [0, 1, level + 1]);
    });
    const whole =
      root === null ? childrenOf(null).reduce((sum, row) => sum + widthOf(row), 0) : widthOf(root);
    addInside(root, 0, 1 / whole, above.length + 1);
    plot.append(...frames);
    plot.style.height = `${levels * FRAME_HEIGHT}px`;
    box.replaceChildren(plot);
    box.hidden = frames.length === 1;
  }

  /** @param {number} by */
  const move = (by) =>
    frames[frames.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + by]?.focus();
  onKeys(box, { Escape: () => zoom(null), ArrowLeft: () => move(-1), ArrowRight: () => move(1) });
  explain(box, ({ target }) => {
    const frame = frames.find((it) => target instanceof Node && it.contains(target));
    return frame && [...frame.childNodes].map((part) => part.textContent ?? "");
  });
  if (rows.some((row) => row.frames[1].width > 0)) {
    const choices = ["Host time", "GPU time"].map((title, index) =>
      button("", () => pick(index), title),
    );
    const pick = (/** @type {number} */ index) => {
      [side, root] = [index, null];
      for (const choice of choices)
        choice.setAttribute("aria-pressed", `${choice === choices[index]}`);
      draw();
    };
    modes.append(...choices);
    pick(0);
  }
  draw();
  return (/** @type {string} */ text) => {
    query = text;
    draw();
  };
}
