// The ranks' output as it comes, with each line labelled by its rank.
import { decodeText, encodeText } from "../../lib/bytes.js";
import { SECOND_MS } from "../../lib/format.js";
import { OutputView } from "../../lib/output.js";
import { pause } from "../../lib/page.js";
import { isPassing, streamWhileVisible } from "../../lib/rpc.js";
import { explain } from "../../lib/widgets.js";

const RETRY_MS = 2 * SECOND_MS;

/**
 * @param {number} rank
 * @param {string} [base64]
 */
function label(rank, base64) {
    const lines = base64 ? decodeText(base64).replace(/\n$/, "").split("\n") : [];
    return encodeText(lines.map((line) => `${rank}: ${line}\n`).join(""));
}

/**
 * @param {OutputView} view
 * @param {{jobId: string, places: Map<number, object>}} watch
 * @param {AbortSignal} signal
 */
async function read(view, { jobId, places }, signal) {
    const request = { jobId, places: [...places.values()] };
    for await (const event of streamWhileVisible("Computation/WatchRanks", request, signal)) {
        const { place = {}, output, errorOutput } = event;
        const rank = place.rank ?? 0;
        if (event.startsAgain) {
            view.remark(`Rank ${rank} starts again.`);
        }
        view.write({ output: label(rank, output), errorOutput: label(rank, errorOutput) });
        places.set(rank, place);
    }
}

/**
 * @param {OutputView} view
 * @param {string} jobId
 * @param {AbortSignal} signal
 */
async function follow(view, jobId, signal) {
    const watch = { jobId, places: new Map() };
    for (await pause(0, signal); !signal.aborted; await pause(RETRY_MS, signal)) {
        try {
            return await read(view, watch, signal);
        } catch (error) {
            if (!isPassing(error)) {
                return view.remark(explain(error));
            }
        }
    }
}

/**
 * @param {string} jobId
 * @param {AbortSignal} signal
 */
export function rankOutput(jobId, signal) {
    const view = new OutputView("The ranks' output");
    follow(view, jobId, signal);
    return view.element;
}
