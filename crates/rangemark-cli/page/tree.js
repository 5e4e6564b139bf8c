// The call tree as a table that folds, sorts and searches.

import { showDetails } from "./details.js";
import { button, byId, clamp, make, onKeys, swatch } from "./dom.js";
import { showFlame } from "./flame.js";

/** At first, levels are unfolded for as long as the table has no more rows than this. */
const FIRST_ROWS = 60;

/** @param {Tree} tree @param {Name[]} names @param {Reveal | undefined} reveal */
export function showTree(tree, names, reveal) {
  const { rows, headings } = tree;
  const [table, search] = [byId("rows", HTMLTableElement), byId("search", HTMLInputElement)];
  const columns = [...headings.keys()].filter((column) =>
    rows.some((row) => row.keys[column] !== null),
  );
  /** @type {Map<number | null, number[]>} */
  const children = new Map([null, ...rows.keys()].map((row) => [row, []]));
  /** @type {number[]} */
  const depths = [];
  rows.forEach(({ parent }, row) => {
    children.get(parent)?.push(row);
    depths.push(parent === null ? 0 : depths[parent] + 1);
  });
  const childrenOf = (/** @type {number | null} */ row) => children.get(row) ?? [];
  const firstDepth = [...depths].sort((a, b) => a - b)[FIRST_ROWS] ?? Infinity;
  const unfolded = new Set([...rows.keys()].filter((row) => depths[row] + 1 < firstDepth));
  /** @type {{ column: number, sign: number } | undefined} */
  let order;
  /** The rows that are shown, from the top. @type {Map<number, HTMLElement>} */
  const shown = new Map();
  let chosen = 0;

  /** The rows that match the search, with those around them, or nothing without a search. */
  function matches() {
    const query = search.value.toLowerCase();
    if (!query) return undefined;
    const found = new Set(
      [...rows.keys()].filter((row) => names[rows[row].name].text.toLowerCase().includes(query)),
    );
    for (const row of found) found.add(rows[row].parent ?? row);
    return found;
  }

  /** @param {number} a @param {number} b */
  function compare(a, b) {
    if (!order) return a - b;
    const [first, second] = [a, b].map((row) => rows[row].keys[order?.column ?? 0]);
    // A blank cell comes last in either direction.
    if (first === null || second === null) return Number(first === null) - Number(second === null);
    return order.sign * (first - second);
  }

  function draw() {
    const [found, hadFocus] = [matches(), table.tBodies[0].contains(document.activeElement)];
    const addInside = (/** @type {number | null} */ parent) => {
      for (const row of childrenOf(parent)
        .filter((row) => found?.has(row) ?? true)
        .sort(compare)) {
        const isOpen = !!found || unfolded.has(row);
        shown.set(row, line(row, isOpen));
        if (isOpen) addInside(row);
      }
    };
    shown.clear();
    addInside(null);
    const nothing = make("tr", "", make("th", "note", "No range has that in its name."));
    table.tBodies[0].replaceChildren(...(shown.size ? shown.values() : [nothing]));
    mark(hadFocus);
  }

  /** @param {number} index @param {boolean} isOpen */
  function line(index, isOpen) {
    const [row, fold] = [rows[index], make("span", "fold")];
    const tags = row.tags.map((tag) => make("span", "tag", tag));
    const name = make(
      "th",
      "",
      fold,
      swatch(names[row.name]),
      make("span", "name", names[row.name].text),
      ...tags,
    );
    name.style.paddingLeft = `${6 + 14 * Math.min(depths[index], 16)}px`;
    name.title = names[row.name].text;
    const cells = columns.map((column) =>
      make("td", headings[column] === "change" ? (row.change ?? "") : "", row.cells[column]),
    );
    const element = make("tr", "", name, ...cells);
    element.setAttribute("aria-level", `${depths[index] + 1}`);
    if (childrenOf(index).length) element.setAttribute("aria-expanded", `${isOpen}`);
    element.addEventListener("click", ({ target }) => {
      choose(index, true);
      if (target === fold) setOpen(!isOpen);
    });
    return element;
  }

  /** Marks the chosen row. It is the table's one stop for the Tab key. @param {boolean} takesFocus */
  function mark(takesFocus) {
    const stop = shown.has(chosen) ? chosen : [...shown.keys()][0];
    for (const [row, element] of shown) {
      element.setAttribute("aria-selected", `${row === chosen}`);
      element.tabIndex = row === stop ? 0 : -1;
    }
    if (takesFocus) shown.get(chosen)?.focus();
  }

  /** @param {number} row @param {boolean} takesFocus */
  function choose(row, takesFocus) {
    chosen = row;
    if (!shown.has(row)) {
      for (let above = rows[row].parent; above !== null; above = rows[above].parent)
        unfolded.add(above);
      search.value = "";
      highlight("");
      draw();
    }
    mark(takesFocus);
    showDetails(tree, names, rows[row], reveal);
  }

  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    unfolded[isOpen ? "add" : "delete"](chosen);
    draw();
  }

  /** @param {number} by */
  function move(by) {
    const all = [...shown.keys()];
    choose(all[clamp(all.indexOf(chosen) + by, 0, all.length - 1)], true);
  }

  const heads = columns.map((column) => {
    const sort = () => {
      order = { column, sign: order?.column === column ? -order.sign : -1 };
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", order.sign < 0 ? "descending" : "ascending");
      draw();
    };
    const head = make("th", "", button("", sort, headings[column]));
    return head;
  });
  table.tHead?.append(make("tr", "", make("th", "", "range"), ...heads));
  const canFold = () => unfolded.has(chosen) && childrenOf(chosen).length > 0;
  onKeys(table.tBodies[0], {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    ArrowRight: () => setOpen(true),
    ArrowLeft: () => (canFold() ? setOpen(false) : choose(rows[chosen].parent ?? chosen, true)),
  });
  const highlight = showFlame(tree, names, childrenOf, (row) => choose(row, false));
  search.addEventListener("input", () => {
    highlight(search.value.toLowerCase());
    draw();
  });
  draw();
  // The first row that has a distribution shows best what the details are for.
  choose([...shown.keys()].find((row) => rows[row].histogram) ?? 0, false);
  return (/** @type {number} */ row) => choose(row, true);
}
