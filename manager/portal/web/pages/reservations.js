// The reservations that have not ended, on a timeline; making and cancelling one.
import { element, update } from "../lib/dom.js";
import {
    formatCount,
    formatDuration,
    formatSize,
    formatTime,
    HOUR_MS,
    MINUTE_MS,
    parseDuration,
    parseSize,
} from "../lib/format.js";
import { field, fields, formDialog, input } from "../lib/forms.js";
import { call, newRequestId } from "../lib/rpc.js";
import { timeline } from "../lib/timeline.js";
import {
    badge,
    button,
    card,
    empty,
    heading,
    link,
    muted,
    notice,
    row,
    table,
    toast,
} from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/timeline.js").Reservation} Reservation */

/**
 * @typedef {object} Listing
 * @property {Reservation[]} [reservations]
 * @property {{mostCpuPercent: string, longestMs: string, mostLeadMs: string}} limits
 * @property {number} [clusterCpus]
 */

const REFRESH_MS = 5000;
const MOST_NAMED_NODES = 4;

/** As a datetime-local input has it. */
function nextWholeHour() {
    const time = new Date(Date.now() + HOUR_MS);
    time.setMinutes(0);
    const shifted = new Date(+time - time.getTimezoneOffset() * MINUTE_MS);
    return shifted.toISOString().slice(0, "2000-01-01T00:00".length);
}

/**
 * @param {Page} page
 * @param {Listing} listing
 */
function describeLimits(page, { limits, clusterCpus = 0 }) {
    const cluster = `The cluster has ${formatCount(clusterCpus, "CPU")}.`;
    return page.user.isAdministrator
        ? cluster
        : `${cluster} You may reserve ${limits.mostCpuPercent}% of them, for up to ` +
              `${formatDuration(limits.longestMs)}, and ${formatDuration(limits.mostLeadMs)} ahead.`;
}

/**
 * @param {Page} page
 * @param {Listing} listing
 */
function reserve(page, listing) {
    const name = input({ maxlength: 200 });
    const cpus = input({ type: "number", min: 1, value: 1, required: true });
    const memory = input({ placeholder: "None" });
    const start = input({ type: "datetime-local", value: nextWholeHour() });
    const length = input({ value: "1h", required: true });
    const nodes = input({ placeholder: "Any" });
    const user = input({ placeholder: page.user.name });
    const requestId = newRequestId();

    async function onSubmit() {
        const startMs = start.value ? +new Date(start.value) : Date.now();
        const reservation = {
            name: name.value,
            user: user.value.trim(),
            cpus: cpus.valueAsNumber,
            memoryBytes: parseSize(memory.value),
            startMs: start.value ? startMs : 0,
            endMs: startMs + parseDuration(length.value),
            nodes: nodes.value,
        };
        const made = await call("Reservations/Reserve", { requestId, reservation });
        toast(`Made reservation ${made.id}.`);
        await page.refresh();
    }
    formDialog(
        "New reservation",
        { submit: "Reserve", onSubmit },
        muted(describeLimits(page, listing)),
        field("Name", name),
        fields(field("CPUs", cpus), field("Memory", memory, "For all of them, such as 16G")),
        fields(
            field("Start", start, "Your local time. Empty means now"),
            field("Length", length, "Such as 45m or 2h30m"),
        ),
        fields(
            field("Nodes", nodes, "Such as node[1-4]"),
            page.user.isAdministrator && field("For user", user),
        ),
    );
}

/**
 * @param {Page} page
 * @param {Reservation} reservation
 */
function cancel(page, { id }) {
    async function onSubmit() {
        await call("Reservations/CancelReservation", { id });
        toast(`Cancelled reservation ${id}.`);
        await page.refresh();
    }
    formDialog(
        `Cancel reservation ${id}?`,
        { submit: "Cancel the reservation", onSubmit, isDangerous: true },
        element("p", {}, "Its CPUs become free to all, and its jobs go on as ordinary ones."),
    );
}

/** @param {Reservation} reservation */
function nameNodes({ slices = [] }) {
    return slices.length > MOST_NAMED_NODES
        ? formatCount(slices.length, "node")
        : slices.map((slice) => slice.node).join(", ");
}

/**
 * @param {Page} page
 * @param {Reservation[]} reservations
 */
function listTable(page, reservations) {
    /** @param {Reservation} each */
    const actions = (each) =>
        row(
            link("Submit a job", `/submit?reservation=${each.id}`, "button small"),
            button("Cancel", () => cancel(page, each), "small danger"),
        );
    /** @param {string} timeMs */
    const moment = (timeMs) => element("span", { class: "moment" }, formatTime(timeMs));
    return table(
        [
            { title: "ID", cell: (each) => each.id },
            { title: "Name", cell: (each) => each.name },
            { title: "User", cell: (each) => each.user ?? muted("Another") },
            { title: "CPUs", cell: (each) => each.cpus, isNumber: true },
            {
                title: "Memory",
                cell: (each) => each.memoryBytes && formatSize(each.memoryBytes),
                isNumber: true,
            },
            {
                title: "Start",
                cell: ({ startMs }) =>
                    +startMs > Date.now() ? moment(startMs) : badge("Begun", "good"),
            },
            { title: "End", cell: (each) => moment(each.endMs) },
            { title: "Nodes", cell: nameNodes },
            { title: "", cell: (each) => each.user && actions(each) },
        ],
        reservations,
    );
}

/**
 * @param {Page} page
 * @param {Listing} listing
 */
function view(page, { reservations = [] }) {
    if (reservations.length === 0) {
        const advice = "A reservation keeps CPUs free for you, from one time to another.";
        return [card("Timeline", empty("No reservations", advice))];
    }
    const notices = reservations
        .filter((each) => each.notice && each.user)
        .map((each) => notice(`Reservation ${each.id}: ${each.notice}.`, "warning"));
    return [
        ...notices,
        card("Timeline", timeline(reservations, page.user.name)),
        card("Details", listTable(page, reservations)),
    ];
}

/** @param {Page} page */
export async function render(page) {
    const live = element("div", { class: "stack" });
    /** @type {Listing} */
    let listing;
    await page.keepFresh(REFRESH_MS, async () => {
        listing = await call("Reservations/ListReservations", {}, page.signal);
        update(live, view(page, listing));
    });
    const subtitle = "Other tasks may use reserved CPUs only if their time limit ends first.";
    const add = button("New reservation", () => reserve(page, listing), "primary");
    return [heading("Reservations", subtitle, add), live];
}
