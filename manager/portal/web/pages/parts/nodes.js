// Nodes and their grades, as several pages show them.
import { element } from "../../lib/dom.js";
import { formatNumber, formatSize } from "../../lib/format.js";
import { call } from "../../lib/rpc.js";
import { badge, empty } from "../../lib/widgets.js";

/** @typedef {{totalBytes?: string, availableBytes?: string}} Space */

/**
 * @typedef {object} Report
 * @property {{model?: string, count?: number}} [cpu]
 * @property {Space} [memory]
 * @property {Space} [disk]
 * @property {{oneMinute?: number}} [load]
 * @property {string} [os]
 * @property {string} [kernel]
 * @property {string} [architecture]
 * @property {number} [powerWatts]
 * @property {number} [temperatureCelsius]
 * @property {{name?: string}[]} [devices]
 * @property {string[]} [labels]
 * @property {string} [sandboxProblem]
 * @property {boolean} [isRestarting]
 * @property {{architecture: string, hasKvm?: boolean}[]} [emulators]
 */

/**
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {"UP" | "DOWN"} state
 * @property {string} [address]
 * @property {string} [version]
 * @property {number} [cpus]
 * @property {number} [busyCpus]
 * @property {Report} [report]
 * @property {string} [reportedMs]
 * @property {boolean} [drained]
 * @property {string} [drainReason]
 * @property {string} [problem]
 * @property {number} [horsepower]
 * @property {string} [guestOfJob]
 * @property {string} [pool]
 * @property {string} [endsMs]
 */

/** @typedef {{parameter: string, value?: number, letter: string, points: number}} Grade */
/** @typedef {{node: string, qos?: number, grades?: Grade[], exclusion?: string, delay?: string}} Standing */
/** @typedef {{policy?: {profile?: string, weights?: {parameter: string, weight: number}[]}, nodes?: Standing[]}} Ranking */

const GIGA = 1e9;

/** @type {Record<string, import("../../lib/widgets.js").Tone>} */
const LETTER_TONES = { A: "good", B: "good", C: "neutral", D: "warning", E: "bad" };

/** @type {(unit: string, decimals?: number) => (value: number) => string} */
const inUnit = (unit, decimals) => (value) => formatNumber(value, decimals) + unit;

export const formatWatts = inUnit(" W", 1);
export const formatCelsius = inUnit(" °C");

/**
 * What nodes are graded on.
 * @type {Record<string, {title: string, format: (value: number) => string}>}
 */
export const PARAMETERS = {
    FLOPS: { title: "FLOPS", format: (value) => `${formatNumber(value / GIGA, 1)} G` },
    SPEED: { title: "Clock rate", format: inUnit(" MHz") },
    CACHE: { title: "Cache", format: formatSize },
    LOAD: { title: "Load", format: inUnit("%") },
    MEMORY: { title: "Memory in use", format: inUnit("%") },
    NETWORK: { title: "Network", format: (value) => `${formatSize(value)}/s` },
    POWER: { title: "Power", format: formatWatts },
    TEMPERATURE: { title: "Temperature", format: formatCelsius },
    FAN: { title: "Fans", format: inUnit(" RPM") },
};

/**
 * @param {AbortSignal} signal
 * @returns {Promise<ClusterNode[]>}
 */
export async function listNodes(signal, nodeSet = "") {
    return (await call("Monitoring/ListNodes", { nodes: nodeSet }, signal)).nodes ?? [];
}

export function noNodes() {
    const command = element("code", {}, "hydractl token --help");
    return empty("No node has joined yet", [command, " says how to add one."]);
}

/** @param {ClusterNode} node */
export function nodeBadge({ state, problem, drained, busyCpus, report }) {
    if (state !== "UP") {
        return badge("Down", "bad");
    }
    if (problem) {
        return badge("Problem", "bad");
    }
    if (report?.isRestarting && !drained) {
        return badge("Restarting", "warning");
    }
    return drained ? badge(busyCpus ? "Draining" : "Drained", "warning") : badge("Up", "good");
}

/** @param {Grade} grade */
export function gradeBadge({ letter }) {
    return badge(letter, LETTER_TONES[letter]);
}

/** @param {Grade} grade */
export function gradeValue({ parameter, value = 0 }) {
    return (PARAMETERS[parameter]?.format ?? formatNumber)(value);
}

/**
 * @param {Ranking} ranking
 * @param {string} parameter
 */
export function weightOf({ policy }, parameter) {
    return policy?.weights?.find((each) => each.parameter === parameter)?.weight ?? 0;
}
