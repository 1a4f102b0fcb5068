// A job's results, and downloading what its tasks left.
import { decodeText, fromBase64 } from "../../lib/bytes.js";
import { element, fill } from "../../lib/dom.js";
import { ABSENT, formatCount, formatDuration, formatSize } from "../../lib/format.js";
import { select } from "../../lib/forms.js";
import { call, stream } from "../../lib/rpc.js";
import { listFiles } from "../../lib/tar.js";
import {
    button,
    card,
    dialog,
    download,
    empty,
    explain,
    link,
    muted,
    row,
    stack,
    table,
    toast,
} from "../../lib/widgets.js";
import { accelerationBadge } from "./guests.js";
import { outcomeBadge } from "./jobs.js";

/**
 * @typedef {object} Result
 * @property {string} task
 * @property {string} [taskId]
 * @property {string} sequence
 * @property {string} [entry]
 * @property {string} [node]
 * @property {import("./jobs.js").Outcome} outcome
 * @property {string} [outputBytes]
 * @property {string} [errorOutputBytes]
 * @property {string} [filesBytes]
 */

const SHOWN_RESULTS = 50;
const SHOWN_FILES = 1000;

/** A download is held in memory. */
const MOST_DOWNLOAD_BYTES = 512 * 1024 * 1024;

/** @type {[string, string][]} */
const KINDS = [
    ["", "All tasks"],
    ["failed", "Failed tasks"],
];

/**
 * @param {string} stem For the name of the whole archive.
 * @param {string} title
 * @param {Uint8Array<ArrayBuffer>} tar
 */
function offerFiles(stem, title, tar) {
    const files = listFiles(tar);
    const list = table(
        [
            {
                title: "File",
                cell: ({ name }) => element("span", { class: "clipped", title: name }, name),
            },
            { title: "Size", cell: ({ data }) => formatSize(data.length), isNumber: true },
            {
                title: "",
                cell: ({ name, data }) =>
                    button("Save", () => download(name.replace(/.*\//s, ""), [data]), "small"),
                isNumber: true,
            },
        ],
        files.slice(0, SHOWN_FILES),
        empty("It has only directories and links"),
    );
    const rest = files.length > SHOWN_FILES && muted(`These are the first ${SHOWN_FILES}.`);
    const all = button("Save all as .tar", () => download(`${stem}.tar`, [tar]), "primary");
    /** @type {HTMLDialogElement} */
    const opened = dialog(
        title,
        stack(
            list,
            rest,
            row(
                all,
                button("Close", () => opened.close()),
            ),
        ),
    );
}

export class ResultList {
    areRanks = false;
    #list = stack();
    #kind = select(KINDS, "", { "aria-label": "Results to show" });
    /** The task after which each page starts, up to the one that is shown. */
    #starts = ["0"];
    #loadCount = 0;
    #jobId;
    #signal;

    /**
     * @param {string} jobId
     * @param {AbortSignal} signal
     */
    constructor(jobId, signal) {
        this.#jobId = jobId;
        this.#signal = signal;
        this.element = card({ title: "Results", actions: this.#kind }, this.#list);
        this.#kind.addEventListener("change", () =>
            this.#turnTo(["0"]).catch((error) => toast(explain(error), "bad")),
        );
    }

    /** @param {string[]} starts */
    #turnTo(starts) {
        this.#starts = starts;
        return this.load();
    }

    async load() {
        const turn = ++this.#loadCount;
        const starts = this.#starts;
        const onlyFailed = !!this.#kind.value;
        const request = { jobId: this.#jobId, afterTask: starts.at(-1), onlyFailed };
        /** @type {{results?: Result[], hasMore?: boolean}} */
        const { results = [], hasMore } = await call(
            "Computation/ListResults",
            request,
            this.#signal,
        );
        if (turn !== this.#loadCount) {
            return;
        }
        const shown = results.slice(0, SHOWN_RESULTS);
        const unfinished = this.areRanks
            ? "The results come when every rank has ended"
            : "No task has finished";
        const none = empty(onlyFailed ? "No task has failed" : unfinished);
        const onward = () => this.#turnTo([...starts, shown[shown.length - 1].task]);
        const back =
            starts.length > 1 && button("Previous", () => this.#turnTo(starts.slice(0, -1)));
        const next = (hasMore || results.length > shown.length) && button("Next", onward);
        fill(this.#list, table(this.#columns(shown), shown, none), row(back, next));
    }

    /**
     * @param {Result[]} results
     * @returns {import("../../lib/widgets.js").Column<Result>[]}
     */
    #columns(results) {
        const entryOf = (/** @type {Result} */ { entry }) =>
            element("span", { class: "clipped" }, decodeText(entry));
        const hasEntries = results.some(
            ({ entry, taskId = "0" }) => entry && decodeText(entry) !== taskId,
        );
        return [
            { title: this.areRanks ? "Rank" : "Task", cell: ({ taskId = "0" }) => taskId },
            ...(hasEntries ? [{ title: "Entry", cell: entryOf }] : []),
            {
                title: "Outcome",
                cell: ({ outcome }) => [
                    outcomeBadge(outcome),
                    " ",
                    accelerationBadge(outcome.acceleration),
                    " ",
                    muted(outcome.reason),
                ],
            },
            {
                title: "Node",
                cell: ({ node, outcome: { moveCount } }) => [
                    node ? link(node, `/nodes/${node}`) : ABSENT,
                    !!moveCount && muted(` after ${formatCount(moveCount, "move")}`),
                ],
            },
            {
                title: "Wall time",
                cell: ({ outcome }) => formatDuration(outcome.wallMs),
                isNumber: true,
            },
            {
                title: "CPU time",
                cell: ({ outcome }) => formatDuration(outcome.cpuMs),
                isNumber: true,
            },
            { title: "Download", cell: (result) => this.#downloads(result) },
        ];
    }

    /** @param {Result} result */
    #downloads(result) {
        const { taskId = "0" } = result;
        const stem = `job-${this.#jobId}-task-${taskId}`;
        /** @type {(name: string, ending: string) => Promise<void>} */
        const save = async (name, ending) =>
            download(stem + ending, await this.#read(result, name));
        const showFiles = async () => {
            const tar = await new Blob(await this.#read(result, "FILES_AS_TAR")).arrayBuffer();
            offerFiles(stem, `Files of task ${taskId}`, new Uint8Array(tar));
        };
        return row(
            result.outputBytes && button("Output", () => save("OUTPUT", "-output.txt"), "small"),
            result.errorOutputBytes &&
                button("Errors", () => save("ERROR_OUTPUT", "-errors.txt"), "small"),
            result.filesBytes && button("Files", showFiles, "small"),
        );
    }

    /**
     * @param {Result} result
     * @param {string} name Of one of its streams.
     */
    async #read({ task, sequence }, name) {
        const request = { jobId: this.#jobId, task, sequence, stream: name };
        const pieces = [];
        let sizeBytes = 0;
        for await (const { data } of stream("Computation/ReadResult", request, this.#signal)) {
            const piece = fromBase64(data);
            pieces.push(piece);
            sizeBytes += piece.length;
            if (sizeBytes > MOST_DOWNLOAD_BYTES) {
                throw new Error(
                    `that is over ${formatSize(MOST_DOWNLOAD_BYTES)}, which is too much for the portal: ` +
                        `use "hydractl job fetch" or "hydractl job cat"`,
                );
            }
        }
        return pieces;
    }
}
