// Jobs and outcomes, as several pages show them.
import { element } from "../../lib/dom.js";
import {
    formatCount,
    formatDuration,
    formatEnum,
    formatNumber,
    formatTime,
} from "../../lib/format.js";
import { RpcError } from "../../lib/rpc.js";
import { badge, link, meter, muted, row } from "../../lib/widgets.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"ACTIVE" | "SUCCEEDED" | "FAILED" | "CANCELLED"} state
 * @property {string} createdMs
 * @property {string} [endedMs]
 * @property {string} [command]
 * @property {string} [notice]
 * @property {string} [user]
 * @property {string} [project]
 * @property {string} [taskCount]
 * @property {string} [finishedCount]
 * @property {string} [failedCount]
 * @property {string} [runningCount]
 * @property {number} [generation]
 * @property {number} [cpus]
 * @property {string} [totalWallMs]
 * @property {string} [totalCpuMs]
 * @property {string} [peakMemoryBytes]
 * @property {string} [chargedMicrounits]
 * @property {string} [nodes]
 * @property {boolean} [isSandboxed]
 * @property {string} [image]
 * @property {string} [kvmCount]
 * @property {string} [emulatedCount]
 * @property {{pool: string, tasks?: string, heldCpuMs?: string}[]} [pools]
 * @property {{rankCount: number, ranksPerNode?: number, isDebugged?: boolean}} [gang]
 * @property {JobSpec} [spec]
 * @property {{taskId?: string, node: string, attempt: number, startedMs: string, acceleration?: Acceleration}[]} [running]
 * @property {{node: string, reason: string, log?: string}[]} [buildFailures]
 */

/**
 * @typedef {object} JobSpec
 * @property {{arguments?: string[], timeoutMs?: string}} [process]
 * @property {boolean} [shell]
 * @property {string} [reservation]
 * @property {number} [priority]
 * @property {{memoryBytes?: string, gpus?: number, labels?: string[], nodes?: string}} [requirements]
 */

/** @typedef {{kind: string, code?: number, reason?: string, wallMs?: string, cpuMs?: string, peakMemoryBytes?: string, acceleration?: Acceleration, moveCount?: number}} Outcome */
/** @typedef {import("./guests.js").Acceleration} Acceleration */

/** @type {Record<Job["state"], import("../../lib/widgets.js").Tone>} */
const TONES = { ACTIVE: "info", SUCCEEDED: "good", FAILED: "bad", CANCELLED: "neutral" };

/**
 * Throws unless the address names one job. To the manager, 0 would mean the user's newest.
 * @param {import("../../lib/page.js").Page} page
 */
export function readJobId({ subject }) {
    if (!/^[1-9]\d{0,17}$/.test(subject)) {
        throw new RpcError("not_found", `there is no job ${subject}`);
    }
    return subject;
}

/** @param {Job} job */
export function stateBadge({ state, runningCount }) {
    if (state === "ACTIVE") {
        return runningCount ? badge("Running", "info") : badge("Waiting", "warning");
    }
    return badge(formatEnum(state), TONES[state]);
}

/** @param {Job} job */
export function elapsed({ createdMs, endedMs }) {
    return formatDuration(Number(endedMs ?? Date.now()) - Number(createdMs));
}

/** @param {Job} job */
function progress({ state, gang, taskCount = "0", finishedCount = "0", failedCount }) {
    if (gang) {
        return formatCount(gang.rankCount, "rank");
    }
    const text = `${formatNumber(finishedCount)} of ${formatNumber(taskCount)}`;
    const failures = failedCount && muted(`${formatNumber(failedCount)} failed`);
    const tone = failedCount ? "bad" : TONES[state];
    return row(
        meter(Number(finishedCount), Number(taskCount), `${text} finished`, tone),
        text,
        failures,
    );
}

/** @type {import("../../lib/widgets.js").Column<Job>[]} */
export const JOB_COLUMNS = [
    { title: "Job", cell: (job) => job.id },
    {
        title: "Name",
        cell: (job) => link(job.command || "(no name)", `/jobs/${job.id}`, "clipped"),
    },
    { title: "State", cell: stateBadge },
    { title: "Tasks", cell: progress },
    { title: "User", cell: (job) => job.user },
    { title: "Project", cell: (job) => job.project },
    { title: "Submitted", cell: (job) => element("time", {}, formatTime(job.createdMs)) },
    { title: "Elapsed", cell: elapsed, isNumber: true },
];

/** @param {Outcome} outcome */
export function hasSucceeded({ kind, code }) {
    return kind === "EXITED" && !code;
}

/** @param {Outcome} outcome */
export function describeOutcome(outcome) {
    if (outcome.kind === "EXITED") {
        return outcome.code ? `Exit status ${outcome.code}` : "Succeeded";
    }
    return outcome.kind === "SIGNALLED" ? `Signal ${outcome.code}` : formatEnum(outcome.kind);
}

/** @param {Outcome} outcome */
export function outcomeBadge(outcome) {
    if (outcome.kind === "ENDED_WITH_GANG") {
        return badge("Ended with the others", "neutral");
    }
    return badge(describeOutcome(outcome), hasSucceeded(outcome) ? "good" : "bad");
}
