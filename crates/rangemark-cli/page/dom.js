// Makes elements and prepares canvases. Strings become text nodes, so no name is ever markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`the page has no #${id}`);
}

/** @param {string} className @param {() => void} act @param {...(Node | string)} children */
export function button(className, act, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", act);
  return element;
}

/** A small square in the colour of a name. @param {Name} name */
export function swatch(name) {
  const element = make("i", "swatch");
  element.style.background = name.color;
  return element;
}

/** Calls the action for each key that has one. @param {HTMLElement} element @param {Record<string, () => void>} actions */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** Clears a canvas and sizes it for the screen. @param {HTMLCanvasElement} canvas @param {number} height */
export function prepare(canvas, height) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  // This also turns ligatures off.
  pen.textRendering = "optimizeSpeed";
  /** A colour of the style sheet. @param {string} name */
  const color = (name) => style.getPropertyValue(`--${name}`);
  return { pen, width, color };
}

/** Calls `draw` now, and whenever the width or the colours change. @param {HTMLElement} element @param {() => void} draw */
export function keepDrawn(element, draw) {
  let width = element.clientWidth;
  draw();
  new ResizeObserver(() => {
    if (width !== element.clientWidth) requestAnimationFrame(draw);
    width = element.clientWidth;
  }).observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/** `text`, cut to fit `room`. @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
export function fitted(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const kept = Math.floor((text.length * room) / width) - 2;
  return kept > 1 ? `${text.slice(0, kept)}…` : "";
}

/**
 * Shows a tooltip while the pointer is over something that has lines to say. The first is its title.
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => string[] | undefined} linesAt
 */
export function explain(element, linesAt) {
  const tip = byId("tooltip", HTMLElement);
  element.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? undefined : linesAt(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lines.map((line) => make("div", "", line)));
    const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
    tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 8 : 16)}px`;
  });
  for (const type of ["pointerleave", "click", "wheel"]) {
    element.addEventListener(type, () => tip.setAttribute("hidden", ""), { passive: true });
  }
}
