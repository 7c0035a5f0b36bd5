// What the server sends.

interface Param { name: string; default: unknown; allowed: string; unit: string; help: string; live: boolean }

interface Metric { name: string; help: string; unit: string; is_main: boolean }

interface Model {
  name: string;
  about: string;
  unit: "step" | "second" | "minute" | "hour" | "day";
  params: Param[];
  agent_types: string[];
  metrics: Metric[];
  policies: string[];
  is_system: boolean;
}

interface Entry { roles?: string[]; policy?: string; rule?: string; inner?: Entry[]; steps?: number; period: number }

interface Status {
  state: "running" | "paused" | "finished";
  time: number;
  until: number;
  pace: number | null;
  error?: string;
  repeatable: boolean;
  metrics: Record<string, number | null>;
  roles: Record<string, number>;
  guests: Record<string, number>;
  params: Record<string, unknown>;
  schedule: Entry[];
  removed: string[];
  messages?: { time: number; text: string }[];
}

interface Glance {
  status: Status;
  seed: string;
  revision: number;
  has_skipped_samples: boolean;
  command: string | null;
  new_removals: number;
  printed: string[];
}

/** The run that is shown, any that is beside it, and the number and label of each that is listed. */
interface Runs { number: number; glance: Glance; twin: { number: number; glance: Glance } | null; labels: [number, string][] }

type Trajectory = [number, number | null][];

interface Curves { metrics: [string, Trajectory][]; marks: [number, string][] }

interface Program { file: string; text?: string; base64?: string; modules?: Record<string, string> }

interface Changed { time: number; agents: number[]; swapped?: number; notes: string[] }

interface Inspection { id: number; type: string; roles: string[]; position: unknown; mark: unknown; state: unknown }

interface Pixels { width: number; height: number; pixels: string }

interface Style { type: string; label: string; ink: number; shade: number | null; points: boolean }

interface Frame {
  number: number;
  extent: [number, number];
  ground: "open" | "cells" | "hexagons";
  layers: { name: string; image: Pixels }[];
  time: number;
  blocks: { name: string; colour: number[]; area: [number, number, number, number] }[];
  /** A hash of them. */
  lines: string;
  barriers: number[][];
  credit: string;
  labels: [[number, number], string][];
  styles: Style[];
  /** Six bytes each: x and y as shares of 65535, the style, and the heading in 256ths of a turn. */
  figures: string;
  /** Each pixel is a style plus one. */
  crowd: Pixels | null;
}

interface TraceLine {
  id: number;
  time: number;
  from: number;
  from_role: string | null;
  to: number | null;
  to_role: string | null;
  conversation: number;
  cause: number | null;
  reason?: string;
  type?: string;
  body?: unknown;
}

interface Traffic { from: string | null; to: string | null; messages: number; dead: number }

interface Member { kind: string; components: number[]; roles: string[] }

interface Composite {
  name: string;
  level: string;
  is_met: boolean;
  ready: number;
  capacities: { name: string; unit: string; has: number; needs: number; shortfall: number }[];
  members: Member[];
  spares: Member[];
  children: Composite[];
}

interface Component { kind: string; health: number; home: string; joins: string[] }

interface System { news: TraceLine[]; system: { top: Composite | null; components: Component[] } }

// What the page keeps.

/** The part of the world that is in view: its centre as shares of the extent, and how much it is enlarged. */
interface Viewport { x: number; y: number; zoom: number }

/** An event of a form's control. */
type Edit = Event & { currentTarget: HTMLInputElement };
