// Submitting a job.
import { encodeText } from "../lib/bytes.js";
import { element } from "../lib/dom.js";
import {
    formatEnum,
    formatTime,
    parseDuration,
    parseLines,
    parseSize,
    parseWords,
} from "../lib/format.js";
import {
    field,
    fields,
    form,
    input,
    moreOptions,
    select,
    textArea,
    wholeNumber,
} from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call, hasCode, newRequestId } from "../lib/rpc.js";
import { card, heading, stack } from "../lib/widgets.js";
import { listImages, usableImages } from "./parts/guests.js";
import { projectChooser } from "./parts/projects.js";
import { FileChooser } from "./parts/uploads.js";

/** @typedef {import("../lib/page.js").Page} Page */

const MOST_ENTRIES = 10_000;
const BUILD_SCRIPT = "deploy.sh";
const PROFILES = ["BALANCED", "POWER", "PERFORMANCE", "FIRST_FREE"];

/** @type {[string, string][]} */
const TASK_KINDS = [
    ["one", "One task"],
    ["array", "One for each index"],
    ["lines", "One for each line"],
];

/** @param {string} text Such as "1-100" or "0-90:10,500". */
function parseIndexes(text) {
    const ranges = text.split(",").map((part) => {
        const [, first, last = first, step] =
            /^(\d+)(?:-(\d+)(?::([1-9]\d*))?)?$/.exec(part.trim()) ?? [];
        if (!first) {
            throw new Error(
                `"${text}" is not a list of indexes: write one such as 1-100, 0-90:10 or 3,7`,
            );
        }
        return { first, last, step };
    });
    return ranges.sort((a, b) => Number(a.first) - Number(b.first));
}

function tasksSection() {
    const kind = select(TASK_KINDS);
    const indexes = input({ placeholder: "1-100" });
    const lines = textArea({ rows: 4 });
    const indexField = field(
        "Indexes",
        indexes,
        "Such as 1-100, 0-90:10 or 3,7. In the script, {} is the task's own.",
    );
    const lineField = field(
        "Lines",
        lines,
        "In the script, {} is the task's line. Without it, the line is added at the end.",
    );
    function showKind() {
        indexField.hidden = kind.value !== "array";
        lineField.hidden = kind.value !== "lines";
    }
    kind.addEventListener("change", showKind);
    showKind();

    function read() {
        if (kind.value === "array") {
            return { spec: { array: parseIndexes(indexes.value) }, entries: [] };
        }
        const entries = kind.value === "one" ? [""] : parseLines(lines.value);
        if (entries.length === 0 || entries.length > MOST_ENTRIES) {
            throw new Error(`give from 1 to ${MOST_ENTRIES} lines; "hydractl submit" takes more`);
        }
        const spec = { verbatim: kind.value === "one", waitsForSeal: true };
        return { spec, entries: entries.map(encodeText) };
    }
    return { content: [field("Tasks", kind), indexField, lineField], read };
}

function filesSection() {
    const hint = `Each task starts in a directory that holds them. Each node runs a ${BUILD_SCRIPT} among them once, to build the rest.`;
    const chooser = new FileChooser(hint, "hydractl submit");
    /** @param {AbortSignal} signal */
    async function upload(signal) {
        if (chooser.files.length === 0) {
            return {};
        }
        const isUnit = chooser.files.some(({ name }) => name === BUILD_SCRIPT);
        const digest = await chooser.upload(signal);
        return isUnit ? { unit: digest } : { inputs: [digest] };
    }
    return { element: chooser.element, progress: chooser.progress, upload };
}

/** @param {Page} page */
async function needsSection(page) {
    const names = usableImages(await listImages(page.signal), page.user).map(({ name }) => name);
    const image = select([["", "None"], ...names], page.query.get("image") ?? "");
    const cpus = wholeNumber(1, 4096, "1");
    const memory = input({ placeholder: "No limit" });
    const gpus = wholeNumber(0, 64, "0");
    const timeLimit = input({ placeholder: "No limit" });
    const showDefault = () => (memory.placeholder = image.value ? "256M" : "No limit");
    image.addEventListener("change", showDefault);
    showDefault();
    const amounts = fields(
        field("CPUs", cpus),
        field("GPUs", gpus),
        field("Memory", memory, "Such as 512M or 4G."),
        field("Time limit", timeLimit, "Such as 10m or 1h30m."),
    );
    const content = [
        amounts,
        names.length > 0 && field("Image", image, "With one, each task runs in a virtual machine."),
    ];
    const read = () => ({
        image: image.value ? { name: image.value } : undefined,
        timeoutMs: parseDuration(timeLimit.value),
        requirements: {
            cpus: Number(cpus.value),
            gpus: Number(gpus.value),
            memoryBytes: parseSize(memory.value),
        },
    });
    return { content, read };
}

function rarerSection() {
    const [nodes, exclude, labels, disk] = [input(), input(), input(), input()];
    const priority = wholeNumber(-1000, 1000, "0");
    const retries = wholeNumber(0, 100, "0");
    const maxRunning = wholeNumber(1, 1_000_000, "Any number");
    /** @type {[string, string][]} */
    const profiles = PROFILES.map((each) => [each, formatEnum(each)]);
    const profile = select([["", "The cluster's"], ...profiles]);
    const environment = textArea({ rows: 2 });
    const all = fields(
        field("Only on nodes", nodes, "Such as node[1-4]."),
        field("Not on nodes", exclude),
        field("Labels", labels, "A node must have them all."),
        field("Disk space", disk, "Such as 20G."),
        field("Policy", profile),
        field("Priority", priority),
        field("Retries", retries),
        field("Tasks at once", maxRunning),
    );
    const variables = field("Environment", environment, "NAME=VALUE, one on each line.");
    const content = moreOptions(stack(all, variables));
    const read = () => ({
        environment: parseLines(environment.value).map(encodeText),
        requirements: {
            nodes: nodes.value.trim(),
            exclude: exclude.value.trim(),
            labels: parseWords(labels.value),
            diskBytes: parseSize(disk.value),
        },
        spec: {
            policy: profile.value ? { profile: profile.value } : undefined,
            priority: Number(priority.value),
            retries: Number(retries.value),
            maxRunning: Number(maxRunning.value),
        },
    });
    return { content, read };
}

/** @param {Page} page */
async function sharingSection(page) {
    /**
     * @type {[HTMLSelectElement,
     *     {reservations?: {id: string, name?: string, user?: string, startMs: string}[]}]}
     */
    const [project, { reservations = [] }] = await Promise.all([
        projectChooser(page.signal),
        call("Reservations/ListReservations", {}, page.signal),
    ]);
    /** @type {[string, string][]} */
    const own = reservations
        .filter((each) => each.user === page.user.name)
        .map(({ id, name, startMs }) => [id, `${name || `Number ${id}`}, ${formatTime(startMs)}`]);
    const reservation = select([["0", "None"], ...own], page.query.get("reservation") ?? "0");
    return {
        content: fields(field("Project", project), field("Reservation", reservation)),
        read: () => ({ project: project.value, reservation: reservation.value }),
    };
}

/** Gives a function that submits a job. Sending the same one again, after a failure, makes no second. */
function submitter() {
    let last = { text: "", requestId: "" };
    return async (/** @type {object} */ spec, /** @type {string[]} */ entries) => {
        const text = JSON.stringify([spec, entries]);
        last = text === last.text ? last : { text, requestId: newRequestId() };
        const { id: jobId } = await call("Computation/SubmitJob", {
            requestId: last.requestId,
            spec,
        });
        try {
            if (entries.length > 0) {
                await call("Computation/AddTasks", { jobId, firstTask: 1, entries, seal: true });
            }
        } catch (error) {
            if (!hasCode(error, "unavailable") && !hasCode(error, "unauthenticated")) {
                last.text = "";
                await call("Computation/CancelJob", { jobId });
            }
            throw error;
        }
        return jobId;
    };
}

/** @param {Page} page */
export async function render(page) {
    const name = input({ maxlength: 200, placeholder: "Optional" });
    const script = textArea({ rows: 6, required: true, placeholder: "python3 train.py data.csv" });
    const outputs = textArea({ rows: 2 });
    const files = filesSection();
    const [tasks, rarer] = [tasksSection(), rarerSection()];
    const [needs, sharing] = await Promise.all([needsSection(page), sharingSection(page)]);
    const submit = submitter();

    async function onSubmit() {
        const [work, needed, rare] = [tasks.read(), needs.read(), rarer.read()];
        const spec = {
            ...work.spec,
            ...rare.spec,
            ...sharing.read(),
            name: name.value.trim(),
            image: needed.image,
            shell: true,
            process: {
                arguments: [encodeText(script.value.trimEnd())],
                environment: rare.environment,
                timeoutMs: needed.timeoutMs,
            },
            requirements: { ...needed.requirements, ...rare.requirements },
            outputs: parseLines(outputs.value).map((line) => encodeText(line.trim())),
            ...(await files.upload(page.signal)),
        };
        const jobId = await submit(spec, work.entries);
        if (!page.signal.aborted) {
            navigate(`/jobs/${jobId}`);
        }
    }

    const work = card(
        "What to run",
        field("Name", name),
        field("Script", script, "It runs in sh."),
        tasks.content,
        files.element,
        field(
            "Files to keep",
            outputs,
            "Names or patterns such as *.png, one on each line, that each task must leave.",
        ),
    );
    const side = stack(
        card("For each task", needs.content, rarer.content),
        card("Project and reservation", sharing.content),
    );
    const layout = element("div", { class: "sided" }, work, side);
    return [heading("Submit a job"), form({ submit: "Submit", onSubmit }, layout, files.progress)];
}
