// One node.
import { update } from "../lib/dom.js";
import { SECOND_MS, formatNumber, formatSize, formatTime } from "../lib/format.js";
import { field, formDialog, input } from "../lib/forms.js";
import { RpcError, call } from "../lib/rpc.js";
import {
    button,
    card,
    columns,
    empty,
    facts,
    heading,
    link,
    notice,
    row,
    stack,
    table,
} from "../lib/widgets.js";
import { historyCharts } from "./parts/history.js";
import {
    PARAMETERS,
    gradeBadge,
    gradeValue,
    listNodes,
    nodeBadge,
    weightOf,
} from "./parts/nodes.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("./parts/nodes.js").ClusterNode} ClusterNode */

const REFRESH_MS = 5 * SECOND_MS;

/** @param {import("./parts/nodes.js").Space} [space] */
function describeSpace(space) {
    return space && `${formatSize(space.availableBytes)} free of ${formatSize(space.totalBytes)}`;
}

/** @param {{architecture: string, hasKvm?: boolean}} emulator */
function describeEmulator({ architecture, hasKvm }) {
    return `${architecture} ${hasKvm ? "with KVM" : "in software emulation"}`;
}

/** @param {ClusterNode} node */
function machineFacts({ report = {}, ...node }) {
    return facts([
        ["CPUs", `${node.busyCpus ?? 0} busy of ${node.cpus ?? 0}`],
        ["Pool", node.pool && link(node.pool, "/pools")],
        ["Borrowed until", node.endsMs && formatTime(node.endsMs)],
        ["Guest of", node.guestOfJob && link(`job ${node.guestOfJob}`, `/jobs/${node.guestOfJob}`)],
        ["Processor", report.cpu?.model],
        ["Horsepower", node.horsepower && formatNumber(node.horsepower, 2)],
        ["Memory", describeSpace(report.memory)],
        ["Disk", describeSpace(report.disk)],
        ["Devices", report.devices?.map(({ name }) => name).join(", ")],
        ["Guests", report.emulators?.map(describeEmulator).join(", ")],
        ["Labels", report.labels?.join(", ")],
        ["System", [report.os, report.kernel, report.architecture].filter(Boolean).join(", ")],
        ["Address", node.address],
        ["Hydra", node.version],
        ["Last report", formatTime(node.reportedMs)],
    ]);
}

/**
 * @param {import("./parts/nodes.js").Ranking} ranking
 * @param {string} name
 */
function gradesCard(ranking, name) {
    const { qos, grades = [] } = ranking.nodes?.find(({ node }) => node === name) ?? {};
    const breakdown = table(
        [
            {
                title: "Parameter",
                cell: ({ parameter }) => PARAMETERS[parameter]?.title ?? parameter,
            },
            { title: "Value", cell: gradeValue, isNumber: true },
            { title: "Grade", cell: gradeBadge },
            { title: "Points", cell: ({ points }) => points, isNumber: true },
            {
                title: "Weight",
                cell: ({ parameter }) => weightOf(ranking, parameter),
                isNumber: true,
            },
        ],
        grades,
        empty("No grades", "Only the nodes that are up are graded."),
    );
    return card(qos ? `Quality of service: ${qos.toFixed(2)}` : "Quality of service", breakdown);
}

/**
 * @param {Page} page
 * @param {ClusterNode} node
 */
function drainButton(page, { name, drained }) {
    async function setDrained(reason = "") {
        await call("Management/SetDrained", { choice: { nodes: name }, drained: !drained, reason });
        await page.refresh();
    }
    function askForReason() {
        const reason = input({ maxlength: 200 });
        formDialog(
            `Drain ${name}`,
            { submit: "Drain", onSubmit: () => setDrained(reason.value) },
            field("Reason", reason, "The node finishes its tasks, and gets no new ones."),
        );
    }
    return drained ? button("Resume", () => setDrained()) : button("Drain", askForReason);
}

/** @param {Page} page */
export async function render(page) {
    const name = page.subject;
    const top = stack();
    await page.keepFresh(REFRESH_MS, async () => {
        const [listed, ranking] = await Promise.all([
            listNodes(page.signal, name),
            call("Placement/RankNodes", {}, page.signal),
        ]);
        const node = listed.find((each) => each.name === name);
        if (!node) {
            throw new RpcError("not_found", `there is no node named ${name}`);
        }
        const drain = page.user.isAdministrator && drainButton(page, node);
        update(
            top,
            heading(
                name,
                [nodeBadge(node), " ", node.drainReason],
                row(link("All nodes", "/nodes", "button"), drain),
            ),
            node.problem && notice(node.problem, "bad"),
            node.report?.sandboxProblem &&
                notice(
                    `It takes only administrators' tasks: ${node.report.sandboxProblem}`,
                    "warning",
                ),
            columns(card("Machine", machineFacts(node)), gradesCard(ranking, name)),
        );
    });
    return [top, await historyCharts(page, () => [name])];
}
