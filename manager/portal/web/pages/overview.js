// The cluster at a glance.
import { element, update } from "../lib/dom.js";
import { ABSENT, SECOND_MS, formatCount, formatNumber } from "../lib/format.js";
import { call } from "../lib/rpc.js";
import {
    card,
    empty,
    figures,
    heading,
    link,
    meter,
    notice,
    stack,
    table,
} from "../lib/widgets.js";
import { historyCharts } from "./parts/history.js";
import { JOB_COLUMNS } from "./parts/jobs.js";
import { formatCelsius, formatWatts, listNodes, noNodes } from "./parts/nodes.js";

/** @typedef {import("./parts/nodes.js").ClusterNode} ClusterNode */

/**
 * @typedef {object} ClusterStatus
 * @property {string} clusterId
 * @property {string} version
 * @property {number} [nodesUp]
 * @property {number} [nodesDown]
 * @property {number} [cpus]
 * @property {number} [busyCpus]
 * @property {number} [activeJobs]
 * @property {string} [waitingTasks]
 * @property {{nodes: string, reason?: string}[]} [drains]
 * @property {string} [restartingNodes]
 * @property {string} [problem]
 */

const REFRESH_MS = 3 * SECOND_MS;
const SHOWN_JOBS = 6;

/**
 * @param {ClusterNode[]} nodes
 * @param {"powerWatts" | "temperatureCelsius"} sensor
 */
function readings(nodes, sensor) {
    return nodes.flatMap(({ state, report }) => (state === "UP" ? (report?.[sensor] ?? []) : []));
}

/**
 * @param {ClusterStatus} status
 * @param {ClusterNode[]} nodes
 */
function headlines(status, nodes) {
    const { nodesUp = 0, nodesDown = 0, cpus = 0, busyCpus = 0, activeJobs = 0 } = status;
    const watts = readings(nodes, "powerWatts");
    const degrees = readings(nodes, "temperatureCelsius");
    const source = (/** @type {number[]} */ values) =>
        values.length ? `from ${formatCount(values.length, "node")}` : "no sensors";
    const busy = `${formatNumber(busyCpus)} of ${formatNumber(cpus)}`;
    return figures([
        { label: "Nodes up", value: formatNumber(nodesUp), detail: `${nodesDown || "none"} down` },
        { label: "Busy CPUs", value: busy, detail: meter(busyCpus, cpus, busy) },
        {
            label: "Active jobs",
            value: formatNumber(activeJobs),
            detail: `${formatCount(status.waitingTasks ?? 0, "task")} waiting`,
        },
        {
            label: "Hottest node",
            value: degrees.length ? formatCelsius(Math.max(...degrees)) : ABSENT,
            detail: source(degrees),
        },
        {
            label: "Total power",
            value: watts.length ? formatWatts(watts.reduce((sum, each) => sum + each)) : ABSENT,
            detail: source(watts),
        },
    ]);
}

/** @param {ClusterStatus} status */
function warnings({ problem, drains = [], restartingNodes }) {
    const drained = drains.map(({ nodes, reason }) =>
        notice(`Drained: ${nodes}${reason ? ` (${reason})` : ""}`, "warning"),
    );
    const restarting =
        restartingNodes &&
        notice(
            `Taking no new task, to restart when the work there is done: ${restartingNodes}`,
            "warning",
        );
    return [problem && notice(problem, "bad"), drained, restarting];
}

/** @param {import("../lib/page.js").Page} page */
export async function render(page) {
    const identity = element("span");
    const summary = stack();
    const jobs = element("div");
    /** @type {ClusterNode[]} */
    let nodes = [];

    await page.keepFresh(REFRESH_MS, async () => {
        /** @type {[ClusterStatus, ClusterNode[], {jobs?: import("./parts/jobs.js").Job[]}]} */
        const [status, listed, latest] = await Promise.all([
            call("Monitoring/GetStatus", {}, page.signal),
            listNodes(page.signal),
            call("Computation/ListJobs", {}, page.signal),
        ]);
        nodes = listed;
        update(identity, `Cluster ${status.clusterId}, with Hydra ${status.version}`);
        update(
            summary,
            warnings(status),
            headlines(status, nodes),
            !nodes.length && card("Nodes", noNodes()),
        );
        const none = empty("No jobs yet", link("Submit the first", "/submit"));
        update(jobs, table(JOB_COLUMNS, latest.jobs?.slice(0, SHOWN_JOBS) ?? [], none));
    });
    const charts = await historyCharts(page, () => nodes.map(({ name }) => name));
    return [
        heading("Overview", identity, link("Submit a job", "/submit", "button primary")),
        summary,
        charts,
        card({ title: "Latest jobs", actions: link("All jobs", "/jobs") }, jobs),
    ];
}
