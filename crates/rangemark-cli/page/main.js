// Draws the parts that the page has, and leads from the findings to them.
//
// The command joins all modules into one, so the names at their top levels must differ.

import { byId } from "./dom.js";
import { showRanks } from "./ranks.js";
import { showSteps } from "./steps.js";
import { showTimeline } from "./timeline.js";
import { showTree } from "./tree.js";

/** @param {Data} data */
function showAll({ names, steps, tree, timeline, ranks }) {
  const reveal = timeline ? showTimeline(timeline, names) : undefined;
  /** By the link to a part: what chooses a step, a row or a rank there. @type {Record<string, ((choice: number) => void) | null>} */
  const choosers = {
    "#timeline": steps && showSteps(steps, reveal),
    "#tree": tree && showTree(tree, names, reveal),
    "#ranks": ranks && showRanks(ranks),
  };
  for (const link of document.querySelectorAll("a")) {
    const { choice } = link.dataset;
    if (!choice) continue;
    link.addEventListener("click", (event) => {
      // Following the link would take the focus from what is chosen.
      event.preventDefault();
      document.querySelector(link.hash)?.scrollIntoView();
      choosers[link.hash]?.(Number(choice));
    });
  }
}

showAll(JSON.parse(byId("data", HTMLScriptElement).text));
