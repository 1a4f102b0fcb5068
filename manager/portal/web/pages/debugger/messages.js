// What the ranks send each other and wait for, and any deadlock.
import { element, update } from "../../lib/dom.js";
import { SECOND_MS, formatDuration, formatNumber, formatSize } from "../../lib/format.js";
import { card, columns, meter, muted, row, stack, table } from "../../lib/widgets.js";
import { MOST_EDGES, drawGraph } from "./graph.js";
import { describePlace, describeProblems, nameRanks } from "./model.js";

/** @typedef {import("./model.js").Run} Run */
/** @typedef {import("./model.js").Place} Place */
/**
 * @typedef {{kind: string, call: string, peer?: number, tag?: number, sizeBytes?: string,
 *     communicator?: string, place?: Place, ageMs?: string}} Operation
 * @typedef {{rank?: number, pending?: Operation[], elapsedUs?: string, waitedUs?: string,
 *     flows?: {peer?: number, count: string, sizeBytes?: string}[],
 *     totals?: {call: string, waitedUs?: string}[]}} Traffic
 * @typedef {{links: {rank?: number, awaitedRank?: number, place?: Place, description: string}[],
 *     blockedRanks?: string}} Deadlock
 */

const REFRESH_MS = SECOND_MS;
const MOST_ROWS = 200;
const US_PER_MS = 1000;

/**
 * @template Item
 * @param {string} title
 * @param {import("../../lib/widgets.js").Column<Item>[]} layout
 * @param {Item[]} items
 */
function section(title, layout, items) {
    const rest = items.length - MOST_ROWS;
    return stack(
        element("h3", {}, title),
        table(layout, items.slice(0, MOST_ROWS), muted("None.")),
        rest > 0 && muted(`And ${formatNumber(rest)} more: see "hydractl job messages".`),
    );
}

/** @param {Traffic[]} ranks */
function pendingSection(ranks) {
    /** @type {(operation: Operation, number?: number) => string | number} */
    const orAny = ({ kind }, number = 0) =>
        number >= 0 ? number : kind === "COLLECTIVE" ? "" : "any";
    return section(
        "Pending",
        [
            { title: "Rank", cell: ({ rank }) => rank },
            { title: "Call", cell: ({ call }) => call },
            { title: "Peer", cell: (each) => orAny(each, each.peer) },
            { title: "Tag", cell: (each) => orAny(each, each.tag) },
            { title: "Size", cell: ({ sizeBytes }) => formatSize(sizeBytes), isNumber: true },
            { title: "Communicator", cell: ({ communicator }) => communicator },
            { title: "For", cell: ({ ageMs }) => formatDuration(ageMs), isNumber: true },
            { title: "Where", cell: ({ place }) => describePlace(place) },
        ],
        ranks.flatMap(({ rank = 0, pending = [] }) => pending.map((each) => ({ rank, ...each }))),
    );
}

/** @param {Traffic[]} ranks */
function waitingSection(ranks) {
    /** @param {Traffic} traffic */
    function waited({ waitedUs = "0", elapsedUs = "0" }) {
        const text = formatDuration(Number(waitedUs) / US_PER_MS);
        const whole = formatDuration(Number(elapsedUs) / US_PER_MS);
        return row(meter(Number(waitedUs), Number(elapsedUs), `${text} of ${whole}`), text);
    }
    /** @param {Traffic} traffic */
    const longest = ({ totals = [] }) =>
        totals.toSorted((a, b) => Number(b.waitedUs ?? 0) - Number(a.waitedUs ?? 0))[0]?.call;
    return section(
        "Time spent waiting",
        [
            { title: "Rank", cell: ({ rank = 0 }) => rank },
            { title: "Waited", cell: waited },
            { title: "Mostly in", cell: longest },
        ],
        ranks,
    );
}

/** @param {Traffic[]} ranks */
function listEdges(ranks) {
    const edges = ranks.flatMap(({ rank: from = 0, flows = [] }) =>
        flows.map(({ peer: to = 0, count, sizeBytes = "0" }) => ({
            from,
            to,
            count: Number(count),
            sizeBytes: Number(sizeBytes),
        })),
    );
    return edges.sort((a, b) => b.sizeBytes - a.sizeBytes);
}

/** @param {import("./graph.js").Edge[]} edges */
function sentSection(edges) {
    return section(
        "Sent",
        [
            { title: "From", cell: ({ from }) => from },
            { title: "To", cell: ({ to }) => to },
            { title: "Messages", cell: ({ count }) => formatNumber(count), isNumber: true },
            { title: "Size", cell: ({ sizeBytes }) => formatSize(sizeBytes), isNumber: true },
        ],
        edges,
    );
}

/**
 * @param {Run} run
 * @param {Deadlock} deadlock
 */
function deadlockNotice(run, { links, blockedRanks }) {
    const lines = links.map(({ description, place }) =>
        element(
            "li",
            {},
            element("button", { type: "button", onclick: () => run.show(place) }, description),
        ),
    );
    return element(
        "div",
        { class: "notice bad deadlock", role: "alert" },
        element("strong", {}, "Deadlock"),
        element("ul", {}, lines),
        blockedRanks && `${nameRanks(blockedRanks)}: held up by that.`,
    );
}

/**
 * For a run that records its messages.
 * @param {Run} run
 * @param {import("../../lib/page.js").Page} page
 */
export async function messagesPanel(run, page) {
    const alerts = element("div", { class: "stack" });
    const [graph, sent, waiting, pending] = [1, 2, 3, 4].map(() => element("div"));
    let isFinal = false;
    await page.keepFresh(REFRESH_MS, async () => {
        if (isFinal && run.hasEnded) {
            return;
        }
        const hadEnded = run.hasEnded;
        /** @type {{ranks?: Traffic[], deadlocks?: Deadlock[], problems?: import("./model.js").Problem[]}} */
        const { ranks = [], deadlocks = [], problems } = await run.ask("GetMessages");
        isFinal = hadEnded;
        const edges = listEdges(ranks);
        const waits = deadlocks.flatMap(({ links }) =>
            links.map(({ rank: from = 0, awaitedRank: to = 0 }) => ({ from, to })),
        );
        alerts.hidden = deadlocks.length === 0;
        update(
            alerts,
            deadlocks.map((each) => deadlockNotice(run, each)),
        );
        update(
            graph,
            drawGraph(run.ranks.length, edges, waits),
            edges.length > MOST_EDGES && muted(`Only the ${MOST_EDGES} largest are drawn.`),
        );
        update(sent, sentSection(edges));
        update(waiting, waitingSection(ranks));
        update(
            pending,
            pendingSection(ranks),
            describeProblems(problems).map((text) => element("p", { class: "muted" }, text)),
        );
    });
    const panel = card("Messages", columns(graph, stack(sent, waiting)), pending);
    panel.classList.add("messages");
    return { alerts, panel };
}
