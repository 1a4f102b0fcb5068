// One MPI job in the debugger.
import { decodeText } from "../lib/bytes.js";
import { element, fill, update } from "../lib/dom.js";
import { SECOND_MS } from "../lib/format.js";
import { navigate } from "../lib/page.js";
import { call, newRequestId } from "../lib/rpc.js";
import { button, card, explain, heading, link, notice, stack } from "../lib/widgets.js";
import { messagesPanel } from "./debugger/messages.js";
import { Run, isMoving } from "./debugger/model.js";
import { ranksPanel } from "./debugger/ranks.js";
import { sourcePanel } from "./debugger/source.js";
import { stacksPanel } from "./debugger/stacks.js";
import { variablesPanel } from "./debugger/variables.js";
import { readJobId } from "./parts/jobs.js";
import { rankOutput } from "./parts/rank_output.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("./parts/jobs.js").Job} Job */

const BUSY_REFRESH_MS = 300;
const IDLE_REFRESH_MS = SECOND_MS;
const HEARTBEAT_MS = 30 * SECOND_MS;

/** A hidden tab is not refreshed, but its run must not be taken for abandoned. @param {Run} run */
function keepAttending(run) {
    const beat = () => document.hidden && !run.hasEnded && run.look().catch(() => {});
    const timer = setInterval(beat, HEARTBEAT_MS);
    run.signal.addEventListener("abort", () => clearInterval(timer));
}

/** What it waits for, or how it ended. @param {Run} run */
function newsPanel(run) {
    const news = element("div", { class: "stack" });
    async function show() {
        news.hidden = !run.hasEnded && !run.notice;
        if (!run.hasEnded) {
            update(news, run.notice && notice(explain(run.notice)));
            return;
        }
        /** @type {Job | null} */
        const job = await call("Computation/GetJob", { jobId: run.jobId }, run.signal).catch(
            () => null,
        );
        const hasSucceeded = job?.state === "SUCCEEDED";
        const text = hasSucceeded
            ? "The program ran to its end."
            : `The run has ended${run.notice ? `: ${run.notice}` : ""}.`;
        const failure = job?.buildFailures?.[0];
        fill(
            news,
            notice(text, hasSucceeded ? "good" : job?.state === "FAILED" ? "bad" : "neutral"),
            failure &&
                card(
                    "The build's log",
                    element("pre", { class: "listing" }, decodeText(failure.log)),
                ),
        );
    }
    run.whenChanged(() => `${run.hasEnded} ${run.notice}`, show);
    return news;
}

/**
 * @param {Run} run
 * @param {Job} job
 */
function actions(run, job) {
    const { jobId } = run;
    const requestId = newRequestId();
    const end = button(
        "End the run",
        () => call("Computation/CancelJob", { jobId }).then(() => run.look()),
        "danger",
    );
    const again = button("Start again", async () => {
        const spec = { ...job.spec, array: undefined };
        const { id } = await call("Computation/SubmitJob", { requestId, spec });
        navigate(`/debug/${id}`);
    });
    run.addEventListener("change", () => {
        end.hidden = run.hasEnded;
        again.hidden = !run.hasEnded || !run.isDebugged;
    });
    return [link("The job", `/jobs/${jobId}`, "button"), again, end];
}

/** @param {Page} page */
export async function render(page) {
    const run = new Run(readJobId(page), page.signal);
    /** @type {Job} */
    const job = await call("Computation/GetJob", { jobId: run.jobId }, run.signal);
    const isBusy = () => run.ranks.some((rank) => isMoving(rank) || rank.state === "STARTING");
    await page.keepFresh(
        () => (isBusy() ? BUSY_REFRESH_MS : IDLE_REFRESH_MS),
        async () => run.hasEnded || run.look(),
    );
    keepAttending(run);
    const messages = run.recordsMessages ? await messagesPanel(run, page) : undefined;
    const insides = run.isDebugged
        ? element(
              "div",
              { class: "sided" },
              sourcePanel(run),
              stack(stacksPanel(run), variablesPanel(run)),
          )
        : stacksPanel(run);
    const title = `${run.isDebugged ? "Debugging" : "The ranks of"} job ${run.jobId}`;
    const content = [
        heading(title, element("code", {}, job.command), actions(run, job)),
        newsPanel(run),
        ranksPanel(run),
        messages?.alerts,
        insides,
        card("Output", rankOutput(run.jobId, run.signal)),
        messages?.panel,
    ];
    run.view(run.viewed);
    return content;
}
