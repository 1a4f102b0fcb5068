// The virtual machines that are running, and virtual clusters of them.
import { confirmChange } from "../lib/changes.js";
import { element, update } from "../lib/dom.js";
import { ABSENT, SECOND_MS, formatEnum, formatSize, formatTime, parseSize } from "../lib/format.js";
import { field, fields, formDialog, input, select } from "../lib/forms.js";
import { call, newRequestId } from "../lib/rpc.js";
import {
    badge,
    button,
    card,
    empty,
    heading,
    link,
    meter,
    notice,
    row,
    stack,
    table,
    toast,
} from "../lib/widgets.js";
import { accelerationBadge, listImages, usableImages } from "./parts/guests.js";
import { projectChooser } from "./parts/projects.js";

/** @typedef {import("../lib/page.js").Page} Page */

/**
 * @typedef {object} Guest
 * @property {string} jobId
 * @property {string} [taskId]
 * @property {string} user
 * @property {string} image
 * @property {"RUNNING" | "SAVING" | "SAVED"} state
 * @property {string} [node]
 * @property {import("./parts/guests.js").Acceleration} [acceleration]
 * @property {number} cpus
 * @property {string} memoryBytes
 * @property {number} [moveCount]
 * @property {string} [virtualCluster]
 */

/**
 * @typedef {object} VirtualCluster
 * @property {string} name
 * @property {string} jobId
 * @property {string} user
 * @property {string} image
 * @property {number} nodeCount
 * @property {number} [nodesUp]
 * @property {number} [nodesFailed]
 * @property {string} label
 * @property {string} createdMs
 * @property {string} [notice]
 */

const REFRESH_MS = 2 * SECOND_MS;
const MOST_NODES = 256;
const MOST_CPUS = 255;

/** @type {import("../lib/widgets.js").Column<Guest>[]} */
const GUEST_COLUMNS = [
    { title: "Job", cell: ({ jobId }) => link(jobId, `/jobs/${jobId}`) },
    { title: "Task", cell: ({ taskId = "0" }) => taskId },
    { title: "User", cell: ({ user }) => user },
    { title: "Image", cell: ({ image }) => image },
    {
        title: "State",
        cell: ({ state, acceleration }) => [
            badge(formatEnum(state), state === "RUNNING" ? "info" : "warning"),
            " ",
            accelerationBadge(acceleration),
        ],
    },
    { title: "Node", cell: ({ node }) => (node ? link(node, `/nodes/${node}`) : ABSENT) },
    { title: "Virtual cluster", cell: ({ virtualCluster }) => virtualCluster ?? ABSENT },
    { title: "CPUs", cell: ({ cpus }) => cpus, isNumber: true },
    { title: "Memory", cell: ({ memoryBytes }) => formatSize(memoryBytes), isNumber: true },
    { title: "Moves", cell: ({ moveCount = 0 }) => moveCount, isNumber: true },
];

/** @param {Page} page */
async function create(page) {
    const [images, project] = await Promise.all([
        listImages(page.signal),
        projectChooser(page.signal),
    ]);
    const names = usableImages(images, page.user).map((each) => each.name);
    if (names.length === 0) {
        throw new Error("there is no image to start its guests from: add one under Images");
    }
    const name = input({ maxlength: 48, placeholder: "Optional" });
    const image = select(names);
    const count = input({ type: "number", min: 1, max: MOST_NODES, value: 2, required: true });
    const cpus = input({ type: "number", min: 1, max: MOST_CPUS, placeholder: "1" });
    const memory = input({ placeholder: "256M" });
    const requestId = newRequestId();

    async function onSubmit() {
        const made = await call("Guests/CreateVirtualCluster", {
            requestId,
            name: name.value.trim(),
            image: image.value,
            nodeCount: Number(count.value),
            requirements: { cpus: Number(cpus.value), memoryBytes: parseSize(memory.value) },
            project: project.value,
        });
        toast(`Created ${made.name}.`);
        await page.refresh();
    }
    formDialog(
        "New virtual cluster",
        { submit: "Create", onSubmit },
        fields(field("Name", name), field("Image", image)),
        fields(field("Nodes", count), field("CPUs of each", cpus), field("Memory of each", memory)),
        field("Project", project, "It pays for the guests' CPUs until the cluster is removed."),
    );
}

/**
 * @param {Page} page
 * @param {VirtualCluster} cluster
 */
function remove(page, { name }) {
    const words = {
        title: `Remove ${name}?`,
        submit: "Remove the cluster",
        effect: "Its guests are ended, and what is on their disks is lost.",
    };
    confirmChange(page, words, "Guests/RemoveVirtualCluster", { name });
}

/** @param {VirtualCluster} cluster */
function describeNodes({ nodesUp = 0, nodeCount, nodesFailed }) {
    const text = `${nodesUp} of ${nodeCount}`;
    const failed = !!nodesFailed && badge(`${nodesFailed} failed`, "bad");
    return row(meter(nodesUp, nodeCount, `${text} up`, "good"), text, failed);
}

/**
 * @param {Page} page
 * @param {VirtualCluster[]} clusters
 */
function clusterTable(page, clusters) {
    return table(
        [
            { title: "Name", cell: ({ name, jobId }) => link(name, `/jobs/${jobId}`) },
            { title: "User", cell: ({ user }) => user },
            { title: "Image", cell: ({ image }) => image },
            { title: "Nodes up", cell: describeNodes },
            { title: "Label", cell: ({ label }) => element("code", {}, label) },
            { title: "Created", cell: ({ createdMs }) => formatTime(createdMs) },
            {
                title: "",
                cell: (cluster) => button("Remove", () => remove(page, cluster), "small danger"),
                isNumber: true,
            },
        ],
        clusters,
        empty("No virtual clusters", "One is a group of guests that join as nodes of your own."),
    );
}

/** @param {Page} page */
export async function render(page) {
    const running = element("div");
    const clusters = stack();
    await page.keepFresh(REFRESH_MS, async () => {
        /** @type {[{guests?: Guest[]}, {virtualClusters?: VirtualCluster[]}]} */
        const [{ guests = [] }, { virtualClusters = [] }] = await Promise.all([
            call("Guests/ListGuests", {}, page.signal),
            call("Guests/ListVirtualClusters", {}, page.signal),
        ]);
        const advice = ["Submit a job with one of the ", link("images", "/images"), "."];
        update(running, table(GUEST_COLUMNS, guests, empty("No guest is running", advice)));
        const notices = virtualClusters.map(
            (each) => each.notice && notice(`${each.name}: ${each.notice}`, "warning"),
        );
        update(clusters, notices, clusterTable(page, virtualClusters));
    });
    return [
        heading(
            "Guests",
            "The virtual machines in which tasks run.",
            button("New virtual cluster", () => create(page), "primary"),
        ),
        card("Running now", running),
        card("Virtual clusters", clusters),
    ];
}
