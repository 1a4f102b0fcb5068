// Following a job's output, in the order of its tasks.
import { element, fill } from "../../lib/dom.js";
import { SECOND_MS } from "../../lib/format.js";
import { OutputView } from "../../lib/output.js";
import { pause } from "../../lib/page.js";
import { isPassing, streamWhileVisible } from "../../lib/rpc.js";
import { button, explain, muted, row, stack } from "../../lib/widgets.js";
import { describeOutcome, hasSucceeded } from "./jobs.js";

/**
 * @typedef {object} TaskEvent
 * @property {string} [taskId]
 * @property {string} [output]
 * @property {string} [errorOutput]
 * @property {{outcome: import("./jobs.js").Outcome}} [result]
 * @property {boolean} [startsAgain]
 * @property {object} [place]
 */

const RETRY_MS = 2 * SECOND_MS;

/** It asks before it reads more base64 than this, counting each event as some. */
const STINT_CHARACTERS = 32 * 1024 * 1024;
const EVENT_CHARACTERS = 1024;

class Follower {
    view = new OutputView("The job's output");
    status = element("div");
    #request;
    #namesTasks;
    #signal;
    /** @type {string | undefined} */
    #shownTask;

    /**
     * @param {string} jobId
     * @param {boolean} namesTasks
     * @param {AbortSignal} signal
     */
    constructor(jobId, namesTasks, signal) {
        this.#request = { jobId, keepOrder: true, live: true, place: {} };
        this.#namesTasks = namesTasks;
        this.#signal = signal;
    }

    /** @param {TaskEvent} event */
    #show(event) {
        const { taskId = "0", result } = event;
        if (event.startsAgain) {
            this.view.remark("That attempt is not recorded. The task starts again.");
        }
        if ((event.output || event.errorOutput) && this.#namesTasks && this.#shownTask !== taskId) {
            this.#shownTask = taskId;
            this.view.remark(`Task ${taskId}`);
        }
        this.view.write(event);
        if (result && !hasSucceeded(result.outcome)) {
            const parts = [
                `Task ${taskId} failed`,
                describeOutcome(result.outcome),
                result.outcome.reason,
            ];
            this.view.remark(parts.filter(Boolean).join(": "));
        }
    }

    /** Reads to the end, or for one stint, and returns whether that was all. */
    async #read() {
        /** @type {AsyncIterable<TaskEvent>} */
        const events = streamWhileVisible("Computation/WatchJob", this.#request, this.#signal);
        let characterCount = 0;
        for await (const event of events) {
            const { place = {}, output = "", errorOutput = "" } = event;
            this.#show(event);
            this.#request.place = place;
            characterCount += EVENT_CHARACTERS + output.length + errorOutput.length;
            if (characterCount > STINT_CHARACTERS) {
                return false;
            }
        }
        return true;
    }

    async follow() {
        for (
            await pause(0, this.#signal);
            !this.#signal.aborted;
            await pause(RETRY_MS, this.#signal)
        ) {
            fill(this.status, muted("Following the output as it comes…"));
            try {
                const isWhole = await this.#read();
                const more = row(
                    muted("There is more."),
                    button("Read on", () => this.follow(), "small"),
                );
                fill(this.status, isWhole ? this.#noteSilence() : more);
                return;
            } catch (error) {
                fill(this.status, muted(explain(error)));
                if (!isPassing(error)) {
                    return;
                }
            }
        }
    }

    #noteSilence() {
        return !this.view.element.hasChildNodes() && muted("The job printed nothing.");
    }
}

/**
 * @param {string} jobId
 * @param {boolean} namesTasks Whether each task's output gets a heading.
 * @param {AbortSignal} signal
 */
export function liveOutput(jobId, namesTasks, signal) {
    const follower = new Follower(jobId, namesTasks, signal);
    follower.follow();
    return stack(follower.view.element, follower.status);
}
