// What the pages about users, projects and their accounts have in common.
import { element, fill } from "./dom.js";
import { parseWords } from "./format.js";
import { button, row, table } from "./widgets.js";

/**
 * @typedef {object} Project
 * @property {string} name
 * @property {string} [description]
 * @property {string} owner
 * @property {string[]} [members]
 * @property {string[]} [groups]
 * @property {number} [fairShare]
 * @property {boolean} [isClosed]
 */

/**
 * @typedef {object} Member
 * @property {string} user
 * @property {number} [percent]
 * @property {string} [balanceMicrounits]
 * @property {string} [heldMicrounits]
 */

/**
 * @typedef {object} Account
 * @property {string} project
 * @property {string} [cost]
 * @property {number} [sharedPercent]
 * @property {boolean} [allowsOverrun]
 * @property {string} [balanceMicrounits]
 * @property {string} [sharedMicrounits]
 * @property {string} [heldMicrounits]
 * @property {Member[]} [members]
 */

/**
 * @typedef {object} Cost
 * @property {string} name
 * @property {string} [description]
 * @property {string} [normalRateMicrounits]
 * @property {string} [overrunRateMicrounits]
 */

/** @param {Account} account */
export function describeMethod({ sharedPercent = 0 }) {
    if (sharedPercent === 100) {
        return "All shared";
    }
    return sharedPercent === 0 ? "No sharing" : `Mixed, ${sharedPercent}% shared`;
}

/**
 * What a request needs to turn one list of members into the one that was typed.
 * @param {string[] | undefined} before
 * @param {string} typed
 */
export function memberChanges(before, typed) {
    const after = parseWords(typed);
    return {
        addedMembers: after.filter((name) => !before?.includes(name)),
        removedMembers: before?.filter((name) => !after.includes(name)) ?? [],
    };
}

/**
 * A table of entries, newest first, with a button for older ones.
 * @template {{id: string}} Entry
 * @param {import("./widgets.js").Column<Entry>[]} layout
 * @param {(beforeId: string) => Promise<{entries?: Entry[], hasOlder?: boolean}>} fetchOlder
 * @param {HTMLElement} whenEmpty
 */
export async function logTable(layout, fetchOlder, whenEmpty) {
    const whole = element("div", { class: "stack" });
    /** @type {Entry[]} */
    const shown = [];
    async function extend() {
        const { entries = [], hasOlder } = await fetchOlder(shown.at(-1)?.id ?? "0");
        shown.push(...entries);
        fill(whole, table(layout, shown, whenEmpty), hasOlder && row(button("Show older", extend)));
    }
    await extend();
    return whole;
}
