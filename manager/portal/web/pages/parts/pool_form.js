// The form that adds a pool, or tries one first.
import { element, fill } from "../../lib/dom.js";
import { parseDuration, parseLines, parseSize, parseWords } from "../../lib/format.js";
import {
    field,
    fields,
    formDialog,
    input,
    moreOptions,
    select,
    textArea,
    wholeNumber,
} from "../../lib/forms.js";
import { call } from "../../lib/rpc.js";
import { button, explain, notice, stack, toast } from "../../lib/widgets.js";

/** @type {Record<string, string>} */
export const SYSTEMS = { slurm: "Slurm", sge: "Grid Engine", condor: "HTCondor", pbs: "PBS" };

const MOST_ALLOCATIONS = 1000;
const MOST_CPUS = 4096;
const MOST_GPUS = 64;

/** A word may have spaces in it, so each has a line. @param {HTMLTextAreaElement} area */
function wordsOf(area) {
    return parseLines(area.value).map((line) => line.trim());
}

function mainSection() {
    const system = select(Object.entries(SYSTEMS));
    const name = input({ maxlength: 32, placeholder: "The system's" });
    const cpus = wholeNumber(1, MOST_CPUS, "Default");
    const memory = input({ placeholder: "Default" });
    const timeLimit = input({ placeholder: "1h" });
    const prefix = textArea({ rows: 2, placeholder: "ssh\nlogin-host" });
    const extra = textArea({ rows: 2, placeholder: "--partition=short" });
    const content = [
        fields(field("Batch system", system), field("Name", name)),
        fields(field("CPUs", cpus), field("Memory", memory), field("Time limit", timeLimit)),
        fields(
            field("Command prefix", prefix, "One word on each line."),
            field("Submit arguments", extra, "One on each line."),
        ),
    ];
    const read = () => ({
        system: system.value,
        name: name.value.trim(),
        cpus: Number(cpus.value),
        memoryBytes: parseSize(memory.value),
        timeLimitMs: parseDuration(timeLimit.value),
        prefix: wordsOf(prefix),
        arguments: wordsOf(extra),
    });
    return { content, read };
}

function rarerSection() {
    const mostAllocations = wholeNumber(1, MOST_ALLOCATIONS, "10");
    const mostQueued = wholeNumber(1, MOST_ALLOCATIONS, "4");
    const gpus = wholeNumber(1, MOST_GPUS, "None");
    const idle = input({ placeholder: "1m" });
    const poll = input({ placeholder: "30s" });
    const [labels, classes] = [input(), input({ placeholder: "Any" })];
    const program = input({ placeholder: "Beside the manager" });
    const address = input({ placeholder: "The manager's own" });
    const scratch = input({ placeholder: "$TMPDIR" });
    const all = fields(
        field("Most allocations", mostAllocations),
        field("Most queued", mostQueued),
        field("GPUs", gpus),
        field("Leave when idle for", idle),
        field("Ask the system every", poll),
        field("Labels", labels),
        field("Only for classes", classes),
        field("Path of hydra-node", program),
        field("Manager's address", address),
        field("Scratch directory", scratch),
    );
    const content = moreOptions(all);
    const read = () => ({
        mostAllocations: Number(mostAllocations.value),
        mostQueued: Number(mostQueued.value),
        gpus: Number(gpus.value),
        idleMs: parseDuration(idle.value),
        pollIntervalMs: parseDuration(poll.value),
        labels: parseWords(labels.value),
        classes: parseWords(classes.value),
        nodeProgram: program.value.trim(),
        managerAddress: address.value.trim(),
        scratchDirectory: scratch.value.trim(),
    });
    return { content, read };
}

/** @param {{command?: string, script?: string, verdict?: string, message?: string}} trial */
function describeTrial({ command, script, verdict, message }) {
    const words = message ? `: ${message}` : ".";
    const verdicts = new Map([
        ["ACCEPTED", notice(`The system would accept it${words}`, "good")],
        ["REFUSED", notice(`The system would refuse it${words}`, "bad")],
    ]);
    const listing = element("pre", { class: "listing" }, `${command}\n\n${script}`);
    return [
        verdicts.get(verdict ?? "") ?? notice("The system cannot check it without running it."),
        element("details", {}, element("summary", {}, "What would be submitted"), listing),
    ];
}

/** @param {import("../../lib/page.js").Page} page */
export function addPool(page) {
    const [main, rarer] = [mainSection(), rarerSection()];
    const read = () => ({ ...main.read(), ...rarer.read() });
    const trial = stack();

    async function tryOut() {
        fill(trial);
        try {
            fill(trial, describeTrial(await call("Pools/TryPool", read())));
        } catch (error) {
            fill(trial, notice(explain(error), "bad"));
        }
        trial.scrollIntoView({ block: "nearest" });
    }
    async function onSubmit() {
        const { settings } = await call("Pools/AddPool", read());
        toast(`Added ${settings.name}.`);
        await page.refresh();
    }
    formDialog(
        "New pool",
        { submit: "Add the pool", onSubmit, actions: button("Dry run", tryOut) },
        main.content,
        rarer.content,
        trial,
    );
}
