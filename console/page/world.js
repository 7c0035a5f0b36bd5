// The world of the run, and that of any run beside it. They pan and zoom together.

import { inspect } from "./inspector.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./libraries.js";
import { decodeLines, legendOf, paint, sizeOf } from "./painting.js";
import { act, keep, request } from "./server.js";
import { draft, drafts, known } from "./state.js";
import { clock } from "./words.js";

const MAX_ZOOM = 200;
/** A pointer that has moved fewer pixels than this has clicked. */
const SLOP = 4;

/** @typedef {Parameters<typeof paint>[1]} Scene */

/** Moves the view by shares of its size, and zooms about a point of it. */
function look({ across = 0, down = 0, factor = 1, about = [0.5, 0.5] }) {
  const old = drafts.viewport;
  const zoom = Math.min(Math.max(old.zoom * factor, 1), MAX_ZOOM);
  const [x, y] = [old.x + across / old.zoom, old.y + down / old.zoom].map((centre, axis) => {
    const moved = centre + (about[axis] - 0.5) * (1 / old.zoom - 1 / zoom);
    return Math.min(Math.max(moved, 0.5 / zoom), 1 - 0.5 / zoom);
  });
  draft({ viewport: { x, y, zoom } });
}

const KEYS = new Map(Object.entries({
  "+": { factor: 1.5 }, "=": { factor: 1.5 }, "-": { factor: 1 / 1.5 }, 0: { factor: 0 },
  ArrowLeft: { across: -0.2 }, ArrowRight: { across: 0.2 }, ArrowUp: { down: -0.2 }, ArrowDown: { down: 0.2 },
}));

/** @param {number} run @param {(scene: Scene) => void} show */
function follow(run, show) {
  /** @type {Scene | undefined} */
  let scene;
  /** @type {typeof drafts.inspected} */
  let sought = null;
  return keep(async () => {
    /** @type {Frame | undefined} */
    const frame = (await request(`page/frame?run=${run}&seen=${scene?.frame.number ?? 0}`)) ?? scene?.frame;
    if (!frame || (frame === scene?.frame && sought === drafts.inspected)) return;
    sought = drafts.inspected;
    const lines = frame.lines === scene?.frame.lines ? scene.lines : decodeLines((await request(`page/lines?run=${run}`)) ?? "");
    const found = typeof sought === "number" ? await request(`page/pick?run=${run}&agent=${sought}`) : null;
    show((scene = { frame, lines, marked: found?.at }));
  }, 25);
}

/** @param {{run: number}} properties */
function World({ run }) {
  const [scene, setScene] = useState(/** @type {Scene | null} */ (null));
  const [canvas, press] = [useRef(/** @type {HTMLCanvasElement | null} */ (null)), useRef({ x: 0, y: 0, moved: 0 })];
  const [{ viewport }, { twin, labels }] = [drafts, known.runs];
  useEffect(() => follow(run, setScene), [run]);
  useLayoutEffect(() => {
    const it = canvas.current;
    if (!it || !scene) return;
    const [width, height] = sizeOf(scene.frame);
    const scale = devicePixelRatio * Math.min((it.parentElement?.clientWidth ?? 0) / width, Math.max(innerHeight - 400, 320) / height);
    [it.width, it.height] = [width, height].map((side) => Math.max(1, side * scale));
    it.style.width = `${it.width / devicePixelRatio}px`;
    paint(it, scene, viewport);
  }, [scene, viewport, innerWidth, innerHeight, twin?.number]);

  const shares = (/** @type {MouseEvent} */ event) => [event.offsetX / (canvas.current?.clientWidth ?? 1), event.offsetY / (canvas.current?.clientHeight ?? 1)];
  const handlers = {
    onPointerDown(/** @type {PointerEvent} */ event) {
      press.current = { x: event.clientX, y: event.clientY, moved: 0 };
      canvas.current?.setPointerCapture(event.pointerId);
    },
    onPointerMove(/** @type {PointerEvent} */ { pointerId, clientX: x, clientY: y }) {
      const [it, old] = [canvas.current, press.current];
      if (!it?.hasPointerCapture(pointerId)) return;
      press.current = { x, y, moved: old.moved + Math.hypot(x - old.x, y - old.y) };
      look({ across: (old.x - x) / it.clientWidth, down: (old.y - y) / it.clientHeight });
    },
    onClick(/** @type {MouseEvent} */ event) {
      if (!scene || press.current.moved > SLOP || run !== known.runs.number) return;
      const [x, y] = shares(event).map((share, axis) => ([viewport.x, viewport.y][axis] + (share - 0.5) / viewport.zoom) * sizeOf(scene.frame)[axis]);
      act(() => request(`page/pick?run=${run}&x=${x}&y=${y}`).then((found) => found && inspect(found.agent)));
    },
    onWheel(/** @type {WheelEvent} */ event) {
      // With the whole world in view, the wheel scrolls the page down.
      if (viewport.zoom === 1 && event.deltaY >= 0) return;
      event.preventDefault();
      look({ factor: Math.exp(-event.deltaY / 400), about: shares(event) });
    },
    onKeyDown(/** @type {KeyboardEvent} */ event) {
      const move = !event.ctrlKey && !event.metaKey && KEYS.get(event.key);
      if (!move) return;
      event.preventDefault();
      look(move);
    },
  };
  return html`
    <div class="world">
      ${twin && html`<p class="caption">${labels.find((it) => it[0] === run)?.[1]}, at ${clock(scene?.frame.time ?? 0)}</p>`}
      <canvas ref=${canvas} tabindex="0" class=${viewport.zoom > 1 ? "zoomed" : ""} ...${handlers}
        aria-label="The world. Click an agent to inspect it. Plus and minus zoom, and the arrows pan." />
      <div class="legend">${scene && [...legendOf(scene.frame)].map(([name, background]) => html`<span key=${name}><i style=${{ background }} />${name}</span>`)}</div>
    </div>
  `;
}

export function Worlds() {
  const { number, twin } = known.runs;
  return html`
    <section id="worlds">
      <${World} run=${number} />${twin && html`<${World} run=${twin.number} />`}
      <div class="zoom">
        <button aria-label="Zoom in" onClick=${() => look({ factor: 1.5 })}>+</button>
        <button aria-label="Zoom out" onClick=${() => look({ factor: 1 / 1.5 })}>−</button>
        <button aria-label="Show the whole world" onClick=${() => look({ factor: 0 })}>□</button>
      </div>
    </section>
  `;
}
