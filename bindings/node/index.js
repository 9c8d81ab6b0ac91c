// A command builder in which the safe way is the easy way, and the rest of argwall's engine as calls.
// The published types are generated from the annotations here.
import { createRequire } from "node:module";

/** @type {{call(request: string): string, callAsync(request: string): Promise<string>}} */
const native = createRequire(import.meta.url)("./argwall.node");

/**
 * @typedef {string | number | readonly (string | number)[]} Items
 * @typedef {{argv: string[], status: number, stdout: string, stderr: string, truncated: boolean}} Output
 * @typedef {{rule: string, severity: string, message: string, fix?: string, parameter?: string}} Finding
 * @typedef {object} Settings
 * @property {string} [cwd]
 * @property {Record<string, string>} [env] Added to a clean environment.
 * @property {number} [timeout] Milliseconds until the whole process tree is ended.
 * @property {number} [maxOutput] The most bytes of each stream that are kept.
 * @property {string} [input]
 * @property {string[]} [programs] The only programs that a template may name.
 * @property {boolean} [allowBatch]
 */

/**
 * A template tag, or a function of settings that gives one.
 * @template Result
 * @typedef {{(parts: TemplateStringsArray, ...values: (Items | Typed)[]): Result, (settings: Settings): Tag<Result>}} Tag
 */

/** A value or a call was refused. The message tells a model what to do instead. */
export class Refused extends Error {}

export class Timeout extends Error {}

export class Typed {
  /**
   * @param {Items} value
   * @param {unknown} kind
   */
  constructor(value, kind) {
    const items = Array.isArray(value) ? value : [value];
    if (!items.every((item) => ["string", "number"].includes(typeof item))) {
      throw new Refused("Blocked by argwall (parameter): a value must be text, a number, or a flat list of them.");
    }
    this.items = items.map(String);
    this.kind = kind;
  }
}

/** @param {string} answer */
function unwrap(answer) {
  const [kind, value] = JSON.parse(answer);
  if (kind === "ok") return value;
  throw new (new Map([["refused", Refused], ["timeout", Timeout], ["usage", TypeError]]).get(kind) ?? Error)(value);
}

/** @param {object} request */
const call = (request) => unwrap(native.call(JSON.stringify(request)));
/** @param {object} request */
const callAsync = async (request) => unwrap(await native.callAsync(JSON.stringify(request)));

/**
 * @template Result
 * @param {(command: () => object) => Result} finish
 * @param {Settings} settings
 * @returns {Tag<Result>}
 */
function tag(finish, settings = {}) {
  const { timeout, maxOutput, allowBatch, ...rest } = settings;
  const converted = { ...rest, timeout: timeout && timeout / 1000, max_output: maxOutput, allow_batch: allowBatch };
  return (/** @type {any} */ first, /** @type {(Items | Typed)[]} */ ...given) => {
    if (typeof first === "string" || (Array.isArray(first) && !("raw" in first))) {
      throw new TypeError("use this as a template tag, so that values stay apart from the command");
    }
    if (!Array.isArray(first)) return /** @type {any} */ (tag(finish, { ...settings, ...first }));
    return finish(() => {
      const values = Object.fromEntries(given.map((value, index) => [`value ${index + 1}`, value instanceof Typed ? value : new Typed(value, "text")]));
      return { parts: first, names: Object.keys(values), values, settings: converted };
    });
  };
}

/** @type {Tag<string[]>} The program's absolute path and its arguments, with each value placed as data. */
export const argv = tag((command) => call({ argv: command() }));
/** @type {Tag<Promise<Output>>} Runs a command with no shell and a clean environment. */
export const run = tag(async (command) => callAsync({ run: command() }));
/** @type {Tag<Output>} */
export const runSync = tag((command) => call({ run: command() }));

/** @param {Items} value */
export const gitRef = (value) => new Typed(value, "git_ref");
/** @param {Items} value */
export const uuid = (value) => new Typed(value, "uuid");
/** @type {(value: Items, settings: {within: string}) => Typed} A path inside a folder, after symlinks. */
export const path = (value, { within }) => new Typed(value, { path: within });
/** @type {(value: Items, settings?: {schemes?: string[], hosts?: string[]}) => Typed} */
export const url = (value, { schemes = ["https"], hosts = [] } = {}) => new Typed(value, { url: { schemes, hosts } });
/** @type {(value: Items, settings: {allow: string[]}) => Typed} Options of the caller's choosing. */
export const options = (value, { allow }) => new Typed(value, { options: allow });

/** @type {(entry: object, settings: {root: string, interpreters?: string[]}) => Finding[]} Empty if the entry passes `strict`. */
export const validateLaunch = (entry, { root, interpreters = [] }) => call({ validate_launch: { entry, root, interpreters } });
/** @type {(argv: string[], values: Record<string, unknown>) => Finding[]} What the guard would refuse. */
export const judge = (words, values) => call({ judge: { argv: words, values } });

/**
 * Middleware that gives a tool's handler the policy gate and the log, with no gateway.
 * @param {string} server
 * @param {{policy?: string, home?: string, context?: Record<string, string>}} [settings]
 * @returns {<Given extends unknown[], Result>(tool: string, handler: (...given: Given) => Result) => (...given: Given) => Promise<Awaited<Result>>}
 */
export function gate(server, settings = {}) {
  const handle = call({ gate: { server, context: {}, ...settings } });
  return (tool, handler) =>
    /** @returns {Promise<any>} */
    async (...given) => {
      const admitted = await callAsync({ admit: { gate: handle, tool, arguments: given[0] ?? {} } });
      let succeeded = false;
      try {
        const result = await handler(...given);
        succeeded = true;
        return result;
      } finally {
        call({ finish: { call: admitted, succeeded } });
      }
    };
}
