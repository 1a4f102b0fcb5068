// What users and projects have used and been charged, and what they have left.
import { fromBase64 } from "../lib/bytes.js";
import { ABSENT, DAY_MS, formatHours, formatNumber, formatSize } from "../lib/format.js";
import { select } from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call, stream } from "../lib/rpc.js";
import { describeMethod } from "../lib/sharing.js";
import { balance, formatUnits } from "../lib/units.js";
import {
    button,
    card,
    columns,
    download,
    empty,
    figures,
    heading,
    link,
    meter,
    muted,
    row,
    table,
} from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/sharing.js").Account} Account */
/** @typedef {"jobs" | "tasks" | "heldCpuMs" | "usedCpuMs" | "chargedMicrounits"} Measure */
/** @typedef {Partial<Record<Measure, string>>} Measures */
/** @typedef {{user: string, project?: string} & Measures} Row */
/** @typedef {{pool: string, totalBorrowedCpuMs?: string, totalHeldCpuMs?: string} & Measures} PoolRow */
/** @typedef {{image: string, owner: string} & Measures} ImageRow */
/** @typedef {{user: string, images: string, sizeBytes?: string}} StorageRow */
/** @typedef {{rows?: Row[], pools?: PoolRow[], images?: ImageRow[], storage?: StorageRow[]}} Usage */

/** @type {[string, string][]} */
const PERIODS = [
    ["1", "Last 24 hours"],
    ["7", "Last 7 days"],
    ["30", "Last 30 days"],
    ["365", "Last year"],
    ["0", "All time"],
];
const USUAL_DAYS = "30";
const TABLES = ["jobs", "usage", "ledger", "pools", "images", "storage"];

/** @type {import("../lib/widgets.js").Column<Measures>[]} */
const AMOUNT_COLUMNS = [
    { title: "CPU-hours", cell: ({ heldCpuMs }) => formatHours(heldCpuMs), isNumber: true },
    { title: "Jobs", cell: ({ jobs }) => formatNumber(jobs), isNumber: true },
    { title: "Tasks", cell: ({ tasks }) => formatNumber(tasks), isNumber: true },
];

/**
 * @param {Row[]} rows
 * @param {Measure} measure
 */
function total(rows, measure) {
    return rows.reduce((sum, each) => sum + Number(each[measure] ?? 0), 0);
}

/** @param {Row[]} rows */
function totals(rows) {
    const heldMs = total(rows, "heldCpuMs");
    const busy = `${formatNumber((100 * total(rows, "usedCpuMs")) / heldMs)}% of it busy`;
    return figures([
        { label: "CPU-hours", value: formatHours(heldMs), detail: heldMs > 0 && busy },
        { label: "Units charged", value: formatUnits(total(rows, "chargedMicrounits")) },
        { label: "Jobs", value: formatNumber(total(rows, "jobs")) },
        { label: "Tasks", value: formatNumber(total(rows, "tasks")) },
    ]);
}

/**
 * @param {Row[]} rows
 * @param {"user" | "project"} key
 * @param {string} title
 */
function breakdown(rows, key, title) {
    const groups = [...new Set(rows.map((each) => each[key]))]
        .map((name) => ({ name, own: rows.filter((each) => each[key] === name) }))
        .map((group) => ({ ...group, heldMs: total(group.own, "heldCpuMs") }))
        .sort((a, b) => b.heldMs - a.heldMs);
    const allMs = total(rows, "heldCpuMs");
    /** @param {number} heldMs */
    const share = (heldMs) => meter(heldMs, allMs, `${formatNumber((100 * heldMs) / allMs || 0)}%`);
    return table(
        [
            {
                title,
                cell: ({ name }) =>
                    name ? link(name, `/jobs?${key}=${encodeURIComponent(name)}`) : muted("None"),
            },
            { title: "Share", cell: ({ heldMs }) => share(heldMs) },
            { title: "CPU-hours", cell: ({ heldMs }) => formatHours(heldMs), isNumber: true },
            { title: "Jobs", cell: ({ own }) => formatNumber(total(own, "jobs")), isNumber: true },
            {
                title: "Charged",
                cell: ({ own }) => formatUnits(total(own, "chargedMicrounits")),
                isNumber: true,
            },
        ],
        groups,
        empty("Nothing was used in this period"),
    );
}

/** @param {PoolRow} pool */
function describeBorrowing({ totalBorrowedCpuMs: borrowedMs, totalHeldCpuMs: heldMs = "0" }) {
    if (!borrowedMs) {
        return ABSENT;
    }
    const text = `tasks held ${formatHours(heldMs)} of ${formatHours(borrowedMs)} CPU-hours`;
    return row(meter(+heldMs, +borrowedMs, text), text);
}

/** @param {PoolRow[]} pools */
function poolsCard(pools) {
    const listing = table(
        [
            { title: "Pool", cell: ({ pool }) => link(pool, "/pools") },
            { title: "All that it has ever borrowed", cell: describeBorrowing },
            ...AMOUNT_COLUMNS,
        ],
        pools,
    );
    return pools.length > 0 && card("By pool", listing);
}

/**
 * @param {ImageRow[]} images
 * @param {StorageRow[]} storage
 */
function imageCards(images, storage) {
    const used = table(
        [
            { title: "Image", cell: ({ image, owner }) => [image, " ", muted(`of ${owner}`)] },
            ...AMOUNT_COLUMNS,
            {
                title: "Charged",
                cell: (each) => formatUnits(each.chargedMicrounits),
                isNumber: true,
            },
        ],
        images,
        empty("No guest ran in this period"),
    );
    const stored = table(
        [
            { title: "User", cell: ({ user }) => user },
            { title: "Images", cell: (each) => formatNumber(each.images), isNumber: true },
            { title: "Size", cell: ({ sizeBytes }) => formatSize(sizeBytes), isNumber: true },
        ],
        storage,
        empty("You have added no image"),
    );
    const hasAny = images.length + storage.length > 0;
    return hasAny && columns(card("By image", used), card("Space that images take", stored));
}

/**
 * @param {Account[]} accounts
 * @param {string} user
 */
function balances(accounts, user) {
    /** @param {Account} account */
    const own = (account) => account.members?.find((member) => member.user === user);
    return table(
        [
            { title: "Project", cell: (each) => each.project },
            { title: "Method", cell: describeMethod },
            { title: "Over-run", cell: (each) => (each.allowsOverrun ? "Allowed" : "Forbidden") },
            {
                title: "Yours",
                cell: (each) => (own(each) ? balance(own(each)?.balanceMicrounits) : ABSENT),
                isNumber: true,
            },
            { title: "Shared", cell: (each) => balance(each.sharedMicrounits), isNumber: true },
            { title: "Held", cell: (each) => formatUnits(each.heldMicrounits), isNumber: true },
        ],
        accounts,
        empty("No project has an account", "Jobs are counted, but not charged for."),
    );
}

/**
 * @param {Page} page
 * @param {string} name
 * @param {object} filter
 */
async function exportTable(page, name, filter) {
    const parts = [];
    const request = { table: name.toUpperCase(), filter };
    for await (const piece of stream("Accounting/Export", request, page.signal)) {
        parts.push(fromBase64(piece.data));
    }
    download(`${name}.csv`, parts);
}

/** @param {Page} page */
export async function render(page) {
    const asked = page.query.get("days");
    const days = PERIODS.find(([value]) => value === asked)?.[0] ?? USUAL_DAYS;
    const filter = { fromMs: +days > 0 ? Date.now() - +days * DAY_MS : 0 };
    /** @type {[Usage, {accounts?: Account[]}]} */
    const [{ rows = [], pools = [], images = [], storage = [] }, { accounts = [] }] =
        await Promise.all([
            call("Accounting/GetUsage", filter, page.signal),
            call("Accounting/ListAccounts", {}, page.signal),
        ]);
    const period = select(PERIODS, days, {
        "aria-label": "Period",
        onchange: () => navigate(`/usage?days=${period.value}`),
    });
    const exports = TABLES.map((name) =>
        button(`${name}.csv`, () => exportTable(page, name, filter)),
    );
    return [
        heading("Usage", "A CPU-hour is one CPU held for an hour, whether busy or not.", period),
        totals(rows),
        columns(
            card("By user", breakdown(rows, "user", "User")),
            card("By project", breakdown(rows, "project", "Project")),
        ),
        poolsCard(pools),
        imageCards(images, storage),
        card("Units left", balances(accounts, page.user.name)),
        card("Export this period", row(exports)),
    ];
}
