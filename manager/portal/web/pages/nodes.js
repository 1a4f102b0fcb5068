// Every node, and how the scheduler grades it.
import { element, update } from "../lib/dom.js";
import { ABSENT, SECOND_MS, formatEnum, formatNumber, formatSize } from "../lib/format.js";
import { select } from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call } from "../lib/rpc.js";
import { card, empty, heading, link, meter, muted, row, stack, table } from "../lib/widgets.js";
import {
    PARAMETERS,
    formatCelsius,
    formatWatts,
    gradeBadge,
    gradeValue,
    listNodes,
    noNodes,
    nodeBadge,
    weightOf,
} from "./parts/nodes.js";

/** @typedef {import("./parts/nodes.js").ClusterNode} ClusterNode */
/** @typedef {import("./parts/nodes.js").Ranking} Ranking */
/** @typedef {import("./parts/nodes.js").Standing} Standing */

const REFRESH_MS = 5 * SECOND_MS;
const PROFILES = ["BALANCED", "POWER", "PERFORMANCE"];

/**
 * A node that is down has only an old report.
 * @param {string} title
 * @param {(report: import("./parts/nodes.js").Report) => number | undefined} read
 * @param {(value: number) => string} format
 * @returns {import("../lib/widgets.js").Column<ClusterNode>}
 */
function reading(title, read, format) {
    const cell = (/** @type {ClusterNode} */ { state, report }) => {
        const value = state === "UP" && report ? read(report) : undefined;
        return value === undefined ? ABSENT : format(value);
    };
    return { title, cell, isNumber: true };
}

/** @param {ClusterNode} node */
function busyCpus({ busyCpus = 0, cpus = 0 }) {
    const text = `${busyCpus} of ${cpus}`;
    return row(meter(busyCpus, cpus, `${text} busy`), text);
}

/** @type {import("../lib/widgets.js").Column<ClusterNode>[]} */
const NODE_COLUMNS = [
    { title: "Node", cell: ({ name }) => link(name, `/nodes/${name}`) },
    { title: "State", cell: nodeBadge },
    { title: "Busy CPUs", cell: busyCpus },
    reading(
        "Load",
        ({ load }) => load && (load.oneMinute ?? 0),
        (load) => formatNumber(load, 2),
    ),
    reading(
        "Free memory",
        ({ memory }) => memory && Number(memory.availableBytes ?? 0),
        formatSize,
    ),
    reading("Temperature", (report) => report.temperatureCelsius, formatCelsius),
    reading("Power", (report) => report.powerWatts, formatWatts),
    { title: "System", cell: ({ report }) => element("span", { class: "clipped" }, report?.os) },
];

/** @type {import("../lib/widgets.js").Column<ClusterNode>} */
const POOL_COLUMN = { title: "Pool", cell: ({ pool }) => (pool ? link(pool, "/pools") : ABSENT) };

/** @param {Ranking} ranking */
function rankingTable(ranking) {
    const standings = ranking.nodes?.filter(({ grades }) => grades) ?? [];
    /** @type {(standing: Standing, parameter: string) => import("./parts/nodes.js").Grade | undefined} */
    const gradeOf = ({ grades }, parameter) => grades?.find((each) => each.parameter === parameter);
    const measured = Object.entries(PARAMETERS).filter(([parameter]) =>
        standings.some((standing) => gradeOf(standing, parameter)),
    );
    const gradeColumns = measured.map(([parameter, { title }]) => ({
        title: `${title} ×${weightOf(ranking, parameter)}`,
        cell(/** @type {Standing} */ standing) {
            const grade = gradeOf(standing, parameter);
            return grade ? row(gradeBadge(grade), gradeValue(grade)) : ABSENT;
        },
    }));
    return table(
        [
            { title: "Node", cell: ({ node }) => link(node, `/nodes/${node}`) },
            { title: "QoS", cell: ({ qos }) => element("b", {}, qos?.toFixed(2) ?? ABSENT) },
            ...gradeColumns,
        ],
        standings,
        empty("No node has grades", "Only the nodes that are up are graded."),
    );
}

/** @param {import("../lib/page.js").Page} page */
export async function render(page) {
    const profile = PROFILES.find((each) => each === page.query.get("profile"));
    const nodes = element("div");
    const grades = stack();
    await page.keepFresh(REFRESH_MS, async () => {
        /** @type {[ClusterNode[], Ranking]} */
        const [listed, ranking] = await Promise.all([
            listNodes(page.signal),
            call("Placement/RankNodes", { policy: profile && { profile } }, page.signal),
        ]);
        const layout = listed.some(({ pool }) => pool)
            ? [...NODE_COLUMNS, POOL_COLUMN]
            : NODE_COLUMNS;
        update(nodes, table(layout, listed, noNodes()));
        const rule =
            ranking.policy?.profile === "FIRST_FREE"
                ? "The cluster's policy gives a task to the first node with room, whatever its grades."
                : "Grades go from A, with 10 points, to E, with 2. A node's QoS is their weighted mean, and a task goes to the best node that has room.";
        update(grades, muted(rule), rankingTable(ranking));
    });

    /** @type {[string, string][]} */
    const others = PROFILES.map((each) => [each, `${formatEnum(each)} profile`]);
    const chooser = select([["", "The cluster's policy"], ...others], profile, {
        "aria-label": "Grade by",
    });
    chooser.addEventListener("change", () => navigate(`/nodes?profile=${chooser.value}`));
    return [
        heading("Nodes"),
        card("Machines", nodes),
        card({ title: "Quality of service", actions: chooser }, grades),
    ];
}
