// All that the page is a function of: what it knows of the run, and what the user has begun.

const KEY = `drafts ${location.pathname}`;

export const known = {
  /** Both are there before the page is first drawn. */
  model: /** @type {Model} */ ({}),
  runs: /** @type {Runs} */ ({}),
  /** By the run's number. @type {Map<number, Curves & {revision: number}>} */
  curves: new Map(),
  /** Units of the model's time in the last second or so. @type {number | null} */
  speed: null,
  isLost: false,
  /** What a long request is doing. */
  awaited: "",
  /** @type {{text: string, isError: boolean} | null} */
  notice: null,
  /** What came of a form's last use. @type {{form: string, text: string, offersLaunch?: boolean} | null} */
  outcome: null,
  /** @type {Program[]} */
  programs: [],
  /** @type {System | null} */
  system: null,
  /** @type {Partial<Inspection> & {players?: number[], role?: string, error?: string} | null} */
  inspection: null,
  mail: { query: "", error: "", isHeld: false, mermaid: "", lines: /** @type {TraceLine[]} */ ([]), traffic: /** @type {Traffic[]} */ ([]) },
};

export const drafts = {
  tab: "",
  /** An agent or a role. @type {number | string | null} */
  inspected: null,
  /** What is typed and not yet sent, by the form and the field, as in `param/wants`. @type {Record<string, string | undefined>} */
  texts: {},
  viewport: { x: 0.5, y: 0.5, zoom: 1 },
};

/** A notebook's frame may be denied storage. @param {() => void} use */
function withStorage(use) {
  try {
    use();
  } catch {
    // The drafts then last until a reload.
  }
}
withStorage(() => Object.assign(drafts, JSON.parse(sessionStorage.getItem(KEY) ?? "{}")));

let redraw = () => {};

/** @param {() => void} draw */
export function onChange(draw) {
  redraw = draw;
  draw();
}

/** @param {Partial<typeof known>} news */
export function learn(news) {
  Object.assign(known, news);
  redraw();
}

/** @param {Partial<typeof drafts>} changes */
export function draft(changes) {
  Object.assign(drafts, changes);
  withStorage(() => sessionStorage.setItem(KEY, JSON.stringify(drafts)));
  redraw();
}

/** @param {Record<string, string | undefined>} texts Undefined drops one. */
export const draftTexts = (texts) => draft({ texts: { ...drafts.texts, ...texts } });

/** The fields of a form that have drafts. @param {string} form @returns {[string, string][]} */
export const textsOf = (form) =>
  Object.entries(drafts.texts).flatMap(([key, text]) => (key.startsWith(`${form}/`) && text !== undefined ? [[key.slice(form.length + 1), text]] : []));

/** @param {string[]} forms */
export const dropTexts = (...forms) => draftTexts(Object.fromEntries(forms.flatMap((form) => textsOf(form).map(([name]) => [`${form}/${name}`, undefined]))));

/** The properties that tie an input to its draft. @param {string} key @param {string} [usual] */
export const bound = (key, usual = "") => ({
  name: key,
  value: drafts.texts[key] ?? usual,
  onInput: (/** @type {Edit} */ event) => draftTexts({ [key]: event.currentTarget.value }),
});

export const status = () => known.runs.glance.status;
