// The machines that are borrowed from batch systems.
import { element, update } from "../lib/dom.js";
import {
    ABSENT,
    SECOND_MS,
    formatCount,
    formatDuration,
    formatEnum,
    formatHours,
    formatNumber,
    formatSize,
    formatTime,
} from "../lib/format.js";
import { checkbox, field, formDialog } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import {
    badge,
    button,
    card,
    columns,
    empty,
    facts,
    heading,
    link,
    muted,
    notice,
    stack,
    table,
} from "../lib/widgets.js";
import { SYSTEMS, addPool } from "./parts/pool_form.js";

/** @typedef {import("../lib/page.js").Page} Page */

/**
 * @typedef {object} Settings
 * @property {string} name
 * @property {string} system
 * @property {string[]} [prefix]
 * @property {string[]} [arguments]
 * @property {number} [cpus]
 * @property {string} [memoryBytes]
 * @property {number} [gpus]
 * @property {string} [timeLimitMs]
 * @property {string[]} [labels]
 * @property {string[]} [classes]
 * @property {number} [mostAllocations]
 * @property {string} [idleMs]
 */

/**
 * @typedef {object} Pool
 * @property {Settings} settings
 * @property {string} state
 * @property {number} [queuedAllocations]
 * @property {number} [runningAllocations]
 * @property {string} [idleCpus]
 * @property {number} [failures]
 * @property {string} [retryMs]
 * @property {string} [message]
 * @property {string} [messageMs]
 * @property {string} [borrowedCpuMs]
 * @property {string} [usedCpuMs]
 */

/**
 * @typedef {object} Allocation
 * @property {string} pool
 * @property {string} state
 * @property {string} [batchJob]
 * @property {string} [node]
 * @property {string} [host]
 * @property {number} [cpus]
 * @property {string} [submittedMs]
 * @property {string} [endsMs]
 * @property {string} [reason]
 * @property {string} [borrowedCpuMs]
 * @property {string} [usedCpuMs]
 */

const REFRESH_MS = 2 * SECOND_MS;

/** @type {Record<string, import("../lib/widgets.js").Tone>} */
const TONES = {
    ACTIVE: "good",
    PAUSED: "warning",
    BACKING_OFF: "bad",
    SUBMITTING: "warning",
    QUEUED: "warning",
    STARTING: "info",
    RUNNING: "info",
    FAILED: "bad",
};

/** @param {Pool | Allocation} each */
function stateBadge({ state }) {
    return badge(formatEnum(state), TONES[state]);
}

/** @param {Pool | Allocation} each */
function usedPart({ borrowedCpuMs, usedCpuMs = "0" }) {
    return borrowedCpuMs ? `${formatNumber((100 * +usedCpuMs) / +borrowedCpuMs)}%` : ABSENT;
}

/** @type {import("../lib/widgets.js").Column<Allocation>[]} */
const ALLOCATION_COLUMNS = [
    { title: "Pool", cell: ({ pool }) => pool },
    { title: "Batch job", cell: ({ batchJob }) => batchJob ?? ABSENT },
    {
        title: "State",
        cell: (each) => [
            stateBadge(each),
            " ",
            element("span", { class: "clipped muted", title: each.reason }, each.reason),
        ],
    },
    {
        title: "Node",
        cell: ({ node, state }) => (state === "RUNNING" ? link(node, `/nodes/${node}`) : node),
    },
    { title: "Host", cell: ({ host }) => host ?? ABSENT },
    { title: "Submitted", cell: ({ submittedMs }) => formatTime(submittedMs) },
    {
        title: "Time left",
        cell: ({ state, endsMs }) =>
            state === "RUNNING" && endsMs ? formatDuration(+endsMs - Date.now()) : ABSENT,
        isNumber: true,
    },
    { title: "CPUs", cell: ({ cpus }) => cpus ?? ABSENT, isNumber: true },
    { title: "Used", cell: usedPart, isNumber: true },
];

/**
 * @param {Page} page
 * @param {string} name
 */
function remove(page, name) {
    const force = checkbox();
    async function onSubmit() {
        await call("Pools/RemovePool", { name, force: force.checked });
        await page.refresh();
    }
    formDialog(
        `Remove ${name}?`,
        { submit: "Remove the pool", onSubmit, isDangerous: true },
        element("p", {}, "Its allocations are cancelled, and their tasks are queued again."),
        field("Forget it at once", force, "Even if its allocations cannot be cancelled."),
    );
}

/**
 * @param {Page} page
 * @param {Pool} pool
 */
function actions(page, { settings: { name }, state }) {
    const setPaused = (/** @type {boolean} */ paused) => async () => {
        await call("Pools/ChangePool", { name, paused });
        await page.refresh();
    };
    return [
        state === "BACKING_OFF" && button("Try now", setPaused(false), "small"),
        state === "PAUSED" && button("Resume", setPaused(false), "small"),
        ["ACTIVE", "BACKING_OFF"].includes(state) && button("Pause", setPaused(true), "small"),
        button("Remove", () => remove(page, name), "small danger"),
    ];
}

/** Only an administrator is given the system's words. @param {Pool} pool */
function trouble({ state, failures, retryMs, message, messageMs }) {
    const words = message && element("pre", { class: "listing" }, message);
    if (state !== "BACKING_OFF") {
        return message && [muted(`What last went wrong, on ${formatTime(messageMs)}:`), words];
    }
    const wait = formatDuration(Number(retryMs) - Date.now());
    const text = `${formatCount(failures, "failure")} in a row. It tries again in ${wait}.`;
    return [notice(text, "bad"), words];
}

/** @param {Settings} settings */
function describeRequest({ cpus, memoryBytes, gpus, timeLimitMs }) {
    const parts = [
        cpus && formatCount(cpus, "CPU"),
        memoryBytes && formatSize(memoryBytes),
        gpus && formatCount(gpus, "GPU"),
        formatDuration(timeLimitMs),
    ];
    return parts.filter(Boolean).join(", ");
}

/**
 * @param {Page} page
 * @param {Pool} pool
 */
function poolCard(page, pool) {
    const { settings, runningAllocations = 0, queuedAllocations = 0, borrowedCpuMs } = pool;
    /** @param {string[]} [words] */
    const code = (words) => words && element("code", {}, words.join(" "));
    const details = facts([
        ["State", stateBadge(pool)],
        ["Batch system", SYSTEMS[settings.system]],
        [
            "Allocations",
            `${runningAllocations} running and ${queuedAllocations} queued, of at most ${settings.mostAllocations}`,
        ],
        ["Each asks for", describeRequest(settings)],
        ["Idle there", pool.idleCpus && formatCount(pool.idleCpus, "CPU")],
        ["Leaves when idle for", formatDuration(settings.idleMs)],
        ["Only for classes", settings.classes?.join(", ")],
        ["Labels", settings.labels?.join(", ")],
        ["Command prefix", code(settings.prefix)],
        ["Submit arguments", code(settings.arguments)],
        [
            "Borrowed",
            borrowedCpuMs &&
                `${formatHours(borrowedCpuMs)} CPU-hours, of which tasks held ${usedPart(pool)}`,
        ],
    ]);
    const head = {
        title: settings.name,
        actions: page.user.isAdministrator && actions(page, pool),
    };
    return card(head, trouble(pool), details);
}

/** @param {Page} page */
export async function render(page) {
    const content = stack();
    await page.keepFresh(REFRESH_MS, async () => {
        /** @type {[{pools?: Pool[]}, {allocations?: Allocation[]}]} */
        const [{ pools = [] }, { allocations = [] }] = await Promise.all([
            call("Pools/ListPools", {}, page.signal),
            call("Pools/ListAllocations", {}, page.signal),
        ]);
        const none = empty("No pools", "A pool borrows machines from Slurm or its like.");
        const idle = empty("No allocations", "One is requested when work waits that it can serve.");
        update(
            content,
            pools.length > 0
                ? columns(pools.map((pool) => poolCard(page, pool)))
                : card("Pools", none),
            pools.length > 0 &&
                card("Latest allocations", table(ALLOCATION_COLUMNS, allocations, idle)),
        );
    });
    const add = page.user.isAdministrator && button("New pool", () => addPool(page), "primary");
    return [
        heading("Pools", "Machines borrowed from batch systems while there is work.", add),
        content,
    ];
}
