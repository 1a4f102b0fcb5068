// One job: how it stands, why it waits, its output and its results.
import { decodeText } from "../lib/bytes.js";
import { element, update } from "../lib/dom.js";
import {
    ABSENT,
    SECOND_MS,
    formatCount,
    formatDuration,
    formatNumber,
    formatSize,
    formatTime,
} from "../lib/format.js";
import { formDialog } from "../lib/forms.js";
import { call, newRequestId } from "../lib/rpc.js";
import {
    button,
    card,
    columns,
    explain,
    facts,
    figures,
    heading,
    link,
    notice,
    stack,
    table,
} from "../lib/widgets.js";
import { accelerationBadge } from "./parts/guests.js";
import { liveOutput } from "./parts/job_output.js";
import { ResultList } from "./parts/job_results.js";
import { elapsed, readJobId, stateBadge } from "./parts/jobs.js";
import { rankOutput } from "./parts/rank_output.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("./parts/jobs.js").Job} Job */

const ACTIVE_REFRESH_MS = SECOND_MS;
const ENDED_REFRESH_MS = 15 * SECOND_MS;
const MICROUNITS_PER_UNIT = 1e6;
const SHOWN_NODES_PER_REASON = 8;

/**
 * @param {Page} page
 * @param {Job} job
 */
function action(page, { id: jobId, state, user }) {
    async function change(method = "", request = {}) {
        await call(method, { jobId, ...request });
        await page.refresh();
    }
    function askToCancel() {
        formDialog(
            `Cancel job ${jobId}?`,
            {
                submit: "Cancel the job",
                isDangerous: true,
                onSubmit: () => change("Computation/CancelJob"),
            },
            element("p", {}, "Its running tasks are ended, and no more start. Its results stay."),
        );
    }
    if (state === "SUCCEEDED" || !(page.user.isAdministrator || page.user.name === user)) {
        return null;
    }
    return state === "ACTIVE"
        ? button("Cancel", askToCancel, "danger")
        : button(
              "Retry",
              () => change("Computation/RetryJob", { requestId: newRequestId() }),
              "primary",
          );
}

/** @param {Job} job */
function taskNoun({ gang }) {
    return gang ? "rank" : "task";
}

/** @param {Job} job */
function countFigure(job) {
    const { taskCount = "0", finishedCount = "0", runningCount = "0", failedCount = "0" } = job;
    const running = `${formatNumber(runningCount)} running`;
    if (job.gang) {
        return { label: "MPI ranks", value: formatNumber(taskCount), detail: running };
    }
    return {
        label: "Finished tasks",
        value: `${formatNumber(finishedCount)} of ${formatNumber(taskCount)}`,
        detail: `${running}, ${formatNumber(failedCount)} failed`,
    };
}

/** @param {Job} job */
function headlines(job) {
    return figures([
        countFigure(job),
        { label: "Elapsed", value: elapsed(job), detail: `since ${formatTime(job.createdMs)}` },
        {
            label: "CPU time",
            value: formatDuration(job.totalCpuMs),
            detail: `in ${formatDuration(job.totalWallMs)} of wall time`,
        },
        {
            label: "Peak memory",
            value: job.peakMemoryBytes ? formatSize(job.peakMemoryBytes) : ABSENT,
            detail: `of one ${taskNoun(job)}`,
        },
    ]);
}

/** @param {import("./parts/jobs.js").JobSpec} spec */
function commandOf({ process, shell }) {
    const words = process?.arguments?.map((word) => decodeText(word)) ?? [];
    const quote = (/** @type {string} */ word) =>
        /^[\w%+,./:=@{}-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    return (shell ? words : words.map(quote)).join(" ");
}

/** @param {Job} job */
function describeGuests({ kvmCount, emulatedCount }) {
    const parts = [
        kvmCount && `${formatNumber(kvmCount)} with KVM`,
        emulatedCount && `${formatNumber(emulatedCount)} in software emulation`,
    ];
    return parts.filter(Boolean).join(", ");
}

/** @param {NonNullable<Job["pools"]>[number]} part */
function describePoolPart({ pool, tasks = "0", heldCpuMs }) {
    return `${pool}: ${formatCount(tasks, "task")}, ${formatDuration(heldCpuMs)} of CPUs held`;
}

/** @param {Job} job */
function detailsCard({ spec = {}, ...job }) {
    const { requirements = {}, process = {} } = spec;
    const charged = Number(job.chargedMicrounits) / MICROUNITS_PER_UNIT;
    const each = `for each ${taskNoun(job)}`;
    const details = facts([
        ["User", job.user],
        ["Project", job.project],
        ["Reservation", spec.reservation && link(spec.reservation, "/reservations")],
        ["Priority", spec.priority],
        [`CPUs ${each}`, job.cpus],
        [`Memory ${each}`, requirements.memoryBytes && formatSize(requirements.memoryBytes)],
        [`GPUs ${each}`, requirements.gpus],
        ["Most ranks on a node", job.gang?.ranksPerNode],
        ["Time limit", process.timeoutMs && formatDuration(process.timeoutMs)],
        [
            "Only on",
            [requirements.nodes, ...(requirements.labels ?? [])].filter(Boolean).join(", "),
        ],
        ["Sandbox", job.isSandboxed && "Yes"],
        ["Image", job.image && link(job.image, "/images")],
        ["Guests", describeGuests(job)],
        ["Ran on", job.nodes],
        ["In pools", job.pools?.map(describePoolPart).join("; ")],
        ["Ended", job.endedMs && formatTime(job.endedMs)],
        ["Charged", job.chargedMicrounits && `${formatNumber(charged, 6)} units`],
    ]);
    return card("Details", element("pre", { class: "listing" }, commandOf(spec)), details);
}

/** @param {Job} job */
function runningCard({ gang, running = [] }) {
    const tasks = table(
        [
            { title: gang ? "Rank" : "Task", cell: ({ taskId = "0" }) => taskId },
            {
                title: "Node",
                cell: ({ node, acceleration }) => [
                    link(node, `/nodes/${node}`),
                    " ",
                    accelerationBadge(acceleration),
                ],
            },
            { title: "Attempt", cell: ({ attempt }) => attempt, isNumber: true },
            {
                title: "For",
                cell: ({ startedMs }) => formatDuration(Date.now() - Number(startedMs)),
                isNumber: true,
            },
        ],
        running,
    );
    return running.length > 0 && card("Running now", tasks);
}

/** @param {Job} job */
function buildCards({ buildFailures = [] }) {
    return buildFailures.map(({ node, reason, log }) =>
        card(
            `The build failed on ${node}`,
            reason,
            log && element("pre", { class: "output" }, decodeText(log)),
        ),
    );
}

/**
 * The nodes, grouped by what keeps them from the job's tasks.
 * @param {Job} job
 * @param {AbortSignal} signal
 */
async function waitingCard(job, signal) {
    const { taskCount = 0, finishedCount = 0, runningCount = 0 } = job;
    if (
        job.state !== "ACTIVE" ||
        (job.gang && job.runningCount) ||
        Number(taskCount) <= Number(finishedCount) + Number(runningCount)
    ) {
        return null;
    }
    /** @type {{ranking?: import("./parts/nodes.js").Ranking}} It may have ended meanwhile. */
    const { ranking } = await call("Placement/ExplainJob", { jobId: job.id }, signal).catch(
        () => ({}),
    );
    /** @type {Map<string, string[]>} */
    const groups = new Map();
    for (const { node, exclusion, delay } of ranking?.nodes ?? []) {
        const reason = exclusion ? `Never: ${exclusion}` : delay ? `Not now: ${delay}` : "Yes";
        groups.set(reason, [...(groups.get(reason) ?? []), node]);
    }
    const listed = (/** @type {string[]} */ names) => {
        const restCount = names.length - SHOWN_NODES_PER_REASON;
        return (
            names.slice(0, SHOWN_NODES_PER_REASON).join(", ") +
            (restCount > 0 ? ` and ${restCount} more` : "")
        );
    };
    const reasons = table(
        [
            { title: "Nodes", cell: ([, names]) => listed(names) },
            { title: `Could they start a ${taskNoun(job)}?`, cell: ([reason]) => reason },
        ],
        [...groups],
    );
    return groups.size > 0 && card("Why it waits", reasons);
}

/** @param {Page} page */
export async function render(page) {
    const { signal } = page;
    const jobId = readJobId(page);
    const [head, top, bottom] = [element("div"), stack(), stack()];
    const results = new ResultList(jobId, signal);
    /** @type {Job | undefined} */
    let last;

    const intervalMs = () => (last?.state === "ACTIVE" ? ACTIVE_REFRESH_MS : ENDED_REFRESH_MS);
    await page.keepFresh(intervalMs, async () => {
        /** @type {Job} */
        const job = await call("Computation/GetJob", { jobId }, signal);
        if (last && last.generation !== job.generation) {
            return page.refresh();
        }
        const waiting = await waitingCard(job, signal);
        if (!last || last.finishedCount !== job.finishedCount) {
            results.areRanks = !!job.gang;
            await results.load();
        }
        last = job;
        const subtitle = [stateBadge(job), ` Job ${job.id}`];
        update(
            head,
            heading(
                job.command || `Job ${job.id}`,
                subtitle,
                link("All jobs", "/jobs", "button"),
                job.gang &&
                    link(
                        job.gang.isDebugged ? "Debugger" : "Its ranks",
                        `/debug/${job.id}`,
                        "button",
                    ),
                action(page, job),
            ),
        );
        const tone = job.state === "ACTIVE" ? "info" : "warning";
        update(
            top,
            job.notice && notice(explain(job.notice), tone),
            headlines(job),
            waiting,
            buildCards(job),
        );
        update(bottom, columns(detailsCard(job), runningCard(job)));
    });
    const output = last?.gang
        ? rankOutput(jobId, signal)
        : liveOutput(jobId, last?.taskCount !== "1", signal);
    return [head, top, card("Output", output), results.element, bottom];
}
