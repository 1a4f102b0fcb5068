// Numbers as people read and write them. A 64-bit number may be given as JSON has it, in a string.

/** @typedef {number | string | undefined} Numeric */

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
export const ABSENT = "–";

const KIB = 1024;
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @type {Record<string, number>} */
const TIME_UNITS = { d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 };

/** @type {Record<string, number>} */
const TYPED_UNITS = { ...TIME_UNITS, w: 7 * DAY_MS, min: MINUTE_MS };

/** @param {Numeric} value */
export function formatNumber(value = 0, mostDecimals = 0) {
    return Number(value).toLocaleString(undefined, { maximumFractionDigits: mostDecimals });
}

/**
 * Such as "1 task" or "2 tasks".
 * @param {Numeric} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
    return `${formatNumber(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

/** @param {Numeric} sizeBytes */
export function formatSize(sizeBytes = 0) {
    let size = Number(sizeBytes);
    let unit = 0;
    for (; size >= KIB && unit < SIZE_UNITS.length - 1; unit++) {
        size /= KIB;
    }
    return `${formatNumber(size, 1)} ${SIZE_UNITS[unit]}`;
}

/**
 * Its two largest units, such as "2h 30m".
 * @param {Numeric} durationMs
 */
export function formatDuration(durationMs = 0) {
    let restMs = Math.max(0, Math.round(Number(durationMs)));
    if (restMs < MINUTE_MS) {
        return restMs < SECOND_MS ? `${restMs}ms` : `${formatNumber(restMs / SECOND_MS, 1)}s`;
    }
    const units = Object.entries(TIME_UNITS).filter(([, unitMs]) => unitMs <= restMs);
    const parts = [];
    for (const [name, unitMs] of units.slice(0, 2)) {
        if (restMs >= unitMs) {
            parts.push(`${Math.floor(restMs / unitMs)}${name}`);
        }
        restMs %= unitMs;
    }
    return parts.join(" ");
}

/** @param {Numeric} cpuMs */
export function formatHours(cpuMs = 0) {
    return formatNumber(Number(cpuMs) / HOUR_MS, Number(cpuMs) < HOUR_MS ? 4 : 1);
}

/**
 * In the browser's time zone.
 * @param {Numeric} timeMs Since 1970.
 */
export function formatTime(timeMs) {
    if (!Number(timeMs)) {
        return ABSENT;
    }
    const time = new Date(Number(timeMs));
    const year = time.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
    return time.toLocaleString(undefined, { year, month: "short", day: "numeric", ...clock });
}

/** An enum's value as words: "TIMED_OUT" is "Timed out". */
export function formatEnum(name = "") {
    return name.charAt(0) + name.slice(1).toLowerCase().replaceAll("_", " ");
}

/**
 * The bytes in "512M" or "1.5 GiB", or 0 for no text. Throws if it is neither.
 * @param {string} text
 */
export function parseSize(text) {
    if (!text.trim()) {
        return 0;
    }
    const match = /^(\d+(?:\.\d+)?) *(?:([KMGTP])(?:i?B)?|B)$/i.exec(text.trim());
    if (!match) {
        throw new Error(`"${text}" is not a size: write one such as 512M or 4G`);
    }
    const power = SIZE_UNITS.findIndex((unit) => unit[0] === (match[2] ?? "B").toUpperCase());
    return Math.round(Number(match[1]) * KIB ** power);
}

/**
 * The milliseconds in "90s" or "1h 30m", or 0 for no text. Throws if it is neither.
 * @param {string} text
 */
export function parseDuration(text) {
    const part = /(\d+(?:\.\d+)?) *(ms|min|[wdhms])/g;
    if (text.replace(part, "").trim()) {
        throw new Error(`"${text}" is not a length of time: write one such as 90s, 10m or 1h30m`);
    }
    const partsMs = [...text.matchAll(part)].map(([, count, unit]) => +count * TYPED_UNITS[unit]);
    return Math.round(partsMs.reduce((sum, each) => sum + each, 0));
}

/**
 * The words in a list that has commas or spaces between them.
 * @param {string} text
 */
export function parseWords(text) {
    return text.split(/[\s,]+/).filter(Boolean);
}

/** The lines that are not blank. @param {string} text */
export function parseLines(text) {
    return text.split("\n").filter((line) => line.trim());
}
