// What the server sends.

interface Param { name: string; default: unknown; allowed: string; unit: string; help: string; live: boolean }

interface Model {
  name: string;
  about: string;
  unit: "step" | "second";
  params: Param[];
  agent_types: string[];
  metrics: { name: string; help: string }[];
}

interface Entry { roles?: string[]; policy?: string; rule?: string; inner?: Entry[]; steps?: number; period: number }

interface Status {
  state: "running" | "paused" | "finished";
  time: number;
  until: number;
  pace: number | null;
  error?: string;
  metrics: Record<string, number | null>;
  roles: Record<string, number>;
  guests: Record<string, number>;
  params: Record<string, unknown>;
  schedule: Entry[];
  removals: number;
  removed: string[];
  messages?: { time: number; text: string }[];
}

type Series = [number, (number | null)[]][];

interface Pixels { width: number; height: number; pixels: string }

interface Style { type: string; label: string; shade: number | null; points: boolean }

interface Frame {
  number: number;
  extent: [number, number];
  ground: "open" | "cells" | "hexagons";
  layers: { name: string; image: Pixels }[];
  lines: [number, number, number, number][];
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
