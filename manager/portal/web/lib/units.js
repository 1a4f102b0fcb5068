// Amounts in a project's account, which the manager counts in millionths of a unit.
import { element } from "./dom.js";
import { formatNumber } from "./format.js";

const DECIMALS = 6;
const MICROUNITS = 10 ** DECIMALS;

/**
 * Two decimals, or all of them for an amount that would otherwise look like none.
 * @param {import("./format.js").Numeric} microunits
 */
export function formatUnits(microunits = 0) {
    const units = Number(microunits) / MICROUNITS;
    return formatNumber(units, Math.abs(units) < 0.01 ? DECIMALS : 2);
}

/** The same, with a debt marked. @param {import("./format.js").Numeric} microunits */
export function balance(microunits = 0) {
    return element("span", { class: Number(microunits) < 0 && "debt" }, formatUnits(microunits));
}

/** As parseUnits() takes it. @param {import("./format.js").Numeric} microunits */
export function unitsAsText(microunits = 0) {
    return String(Number(microunits) / MICROUNITS);
}

/**
 * The millionths in "12.5", exactly. Throws if it is no such number.
 * @param {string} text
 */
export function parseUnits(text) {
    const match = /^(\d{1,12})(?:\.(\d{1,6}))?$/.exec(text.trim());
    if (!match) {
        throw new Error(`"${text}" is not an amount: write one such as 100 or 0.25`);
    }
    return BigInt(match[1] + (match[2] ?? "").padEnd(DECIMALS, "0")).toString();
}
