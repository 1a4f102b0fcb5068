// Starting a debug run, and the list of MPI jobs that can be looked into.
import { decodeText, encodeText } from "../lib/bytes.js";
import { element, update } from "../lib/dom.js";
import { SECOND_MS, formatTime, parseSize } from "../lib/format.js";
import { field, fields, form, input, select } from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call, newRequestId } from "../lib/rpc.js";
import { card, empty, heading, link, table } from "../lib/widgets.js";
import { projectChooser } from "./parts/projects.js";
import { FileChooser } from "./parts/uploads.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("./parts/jobs.js").Job & {unit?: string}} Job */

const BUILD_SCRIPT = "deploy.sh";
const BUILT_PROGRAM = "./program";
const MOST_NAME_CHARACTERS = 50;
const REFRESH_MS = 3 * SECOND_MS;

/** Blanks part words, but for those in quotes. @param {string} text */
function parseCommand(text) {
    const part = /"([^"]*)"|'([^']*)'|([^\s"']+)/g;
    if (text.replace(part, "").trim()) {
        throw new Error("the command has a quote that is not closed");
    }
    const words = text.match(/(?:"[^"]*"|'[^']*'|[^\s"']+)+/g) ?? [];
    return words.map((word) => word.replace(part, "$1$2$3"));
}

/** @param {string} word */
function quote(word) {
    return /^[^\s"']+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
}

/** @param {AbortSignal} signal */
async function fetchBuildScript(signal) {
    const response = await fetch(`/mpi/${BUILD_SCRIPT}`, { signal });
    if (!response.ok) {
        throw new Error(`the manager answered ${response.status} ${response.statusText}`);
    }
    return new File([await response.blob()], BUILD_SCRIPT);
}

/**
 * @param {Page} page
 * @param {Job[]} jobs The user's own, newest first.
 * @param {HTMLInputElement} command
 */
function programSection(page, jobs, command) {
    const units = jobs.filter(
        ({ unit }, index) => unit && jobs.findIndex((each) => each.unit === unit) === index,
    );
    /** @type {[string, string][]} */
    const choices = units.map((job) => [job.id, `The unit of job ${job.id}: ${job.command}`]);
    const origin = select([["", "Files that I upload"], ...choices]);
    const chooser = new FileChooser(
        `C and C++ files are built into ${BUILT_PROGRAM}. To build in another way, with -g, add a ${BUILD_SCRIPT}.`,
        "hydractl debug",
    );
    origin.addEventListener("change", async () => {
        chooser.element.hidden = !!origin.value;
        const request = { jobId: origin.value };
        /** @type {Job | null} */
        const job = origin.value
            ? await call("Computation/GetJob", request, page.signal).catch(() => null)
            : null;
        const words = job?.spec?.shell ? undefined : job?.spec?.process?.arguments;
        if (origin.value === request.jobId) {
            command.value =
                words?.map((word) => quote(decodeText(word))).join(" ") ?? BUILT_PROGRAM;
        }
    });

    async function findUnit() {
        if (origin.value) {
            return units.find(({ id }) => id === origin.value)?.unit;
        }
        if (chooser.files.length === 0) {
            throw new Error("choose the program's source files first");
        }
        const hasScript = chooser.files.some(({ name }) => name === BUILD_SCRIPT);
        return chooser.upload(page.signal, hasScript ? [] : [await fetchBuildScript(page.signal)]);
    }
    const suggestName = () =>
        (origin.value
            ? units.find(({ id }) => id === origin.value)?.command
            : chooser.files[0]?.name
        )?.slice(0, MOST_NAME_CHARACTERS);
    const content = [units.length > 0 && field("Program", origin), chooser.element];
    return { content, progress: chooser.progress, findUnit, suggestName };
}

/**
 * @param {Page} page
 * @param {Job[]} jobs
 */
async function startForm(page, jobs) {
    const command = input({ class: "code", value: BUILT_PROGRAM, required: true });
    const rankCount = input({ type: "number", min: 1, max: 1024, value: 4, required: true });
    const ranksPerNode = input({ type: "number", min: 1, max: 256, placeholder: "As fit" });
    const memory = input({ placeholder: "No limit" });
    const project = await projectChooser(page.signal);
    const program = programSection(page, jobs, command);
    let last = { text: "", requestId: "" };

    async function onSubmit() {
        const spec = {
            process: { arguments: parseCommand(command.value).map(encodeText) },
            verbatim: true,
            name: program.suggestName(),
            project: project.value,
            requirements: { memoryBytes: parseSize(memory.value) },
            gang: {
                rankCount: Number(rankCount.value),
                ranksPerNode: Number(ranksPerNode.value),
                isDebugged: true,
            },
            unit: await program.findUnit(),
        };
        const text = JSON.stringify(spec);
        last = text === last.text ? last : { text, requestId: newRequestId() };
        const { id } = await call("Computation/SubmitJob", { requestId: last.requestId, spec });
        if (!page.signal.aborted) {
            navigate(`/debug/${id}`);
        }
    }

    return form(
        { submit: "Build and start", onSubmit },
        program.content,
        field("Command", command, "The program and its arguments. No shell reads them."),
        fields(
            field("Ranks", rankCount, "Each takes one CPU."),
            field("Ranks on one node", ranksPerNode),
            field("Memory for each", memory, "Such as 512M. gdb's counts too."),
            field("Project", project),
        ),
        program.progress,
    );
}

/** @param {Job[]} jobs */
function activeTable(jobs) {
    return table(
        [
            { title: "Job", cell: ({ id }) => link(id, `/debug/${id}`) },
            { title: "Ranks", cell: ({ gang }) => gang?.rankCount, isNumber: true },
            { title: "Under gdb", cell: ({ gang }) => (gang?.isDebugged ? "Yes" : "No") },
            { title: "User", cell: ({ user }) => user },
            { title: "Submitted", cell: ({ createdMs }) => formatTime(createdMs) },
        ],
        jobs,
        empty("No MPI job is active"),
    );
}

/** @param {Page} page */
export async function render(page) {
    const { signal, user } = page;
    /** @type {(request: object) => Promise<Job[]>} */
    const listJobs = async (request) =>
        (await call("Computation/ListJobs", request, signal)).jobs ?? [];
    const active = element("div");
    await page.keepFresh(REFRESH_MS, async () => {
        const jobs = await listJobs({
            onlyActive: true,
            user: user.isAdministrator ? "" : user.name,
        });
        update(active, activeTable(jobs.filter(({ gang }) => gang)));
    });
    const start = await startForm(page, await listJobs({ user: user.name }));
    return [
        heading("Debugger", "Runs an MPI program with every rank under gdb."),
        element("div", { class: "sided" }, card("A new run", start), card("MPI jobs", active)),
    ];
}
