// Administration: how nodes are ranked, what may be reserved, and the cluster's other settings.
import { durationInput, settingsForm } from "../lib/changes.js";
import { element } from "../lib/dom.js";
import { formatEnum, formatSize, parseLines, parseSize } from "../lib/format.js";
import { field, fields, input, select, textArea } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import { card, columns, heading } from "../lib/widgets.js";
import { classCard } from "./parts/classes.js";
import { sandboxForm, siteForm } from "./parts/site.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {{profile: string, weights?: {parameter: string, weight: number}[]}} Policy */
/** @typedef {{name: string, leastMemoryBytes?: string}} Subgroup */

const PROFILES = ["BALANCED", "POWER", "PERFORMANCE", "FIRST_FREE"];

/**
 * @param {Page} page
 * @param {Policy} policy With every weight that applies.
 */
function policyForm(page, policy) {
    const weightFields = element("div", { class: "fields narrow" });
    /** @type {{parameter: string, control: HTMLSelectElement}[]} */
    let weights = [];

    /** @param {Policy} shown */
    function showWeights(shown) {
        weights = (shown.weights ?? []).map(({ parameter, weight }) => ({
            parameter,
            control: select(["1", "2", "3", "4", "5"], String(weight)),
        }));
        const title = (/** @type {string} */ name) => (name === "FLOPS" ? name : formatEnum(name));
        weightFields.replaceChildren(
            ...weights.map((each) => field(title(each.parameter), each.control)),
        );
    }
    async function onchange() {
        const request = { policy: { profile: profile.value } };
        showWeights({ profile: profile.value });
        const ranking = await call("Placement/RankNodes", request, page.signal).catch(
            () => request,
        );
        if (ranking.policy.profile === profile.value) {
            showWeights(ranking.policy);
        }
    }
    const titles = PROFILES.map(
        (name) => /** @type {[string, string]} */ ([name, formatEnum(name)]),
    );
    const profile = select(titles, policy.profile, { onchange });
    showWeights(policy);
    const makeRequest = () => ({
        policy: {
            profile: profile.value,
            weights: weights.map(({ parameter, control }) => ({
                parameter,
                weight: +control.value,
            })),
        },
    });
    return settingsForm(
        page,
        "Save policy",
        "Placement/ChangeRules",
        makeRequest,
        fields(field("Profile", profile, "For jobs that name none. A weight of 5 counts most")),
        weightFields,
    );
}

/**
 * @param {Page} page
 * @param {Subgroup[]} subgroups
 */
function subgroupForm(page, subgroups) {
    const lines = subgroups.map((each) => `${each.name} ${formatSize(each.leastMemoryBytes)}`);
    const text = textArea({ rows: 5, required: true }, lines.join("\n"));

    /** What is shown may be rounded. @param {string} line */
    function parse(line) {
        const [name, ...size] = line.trim().split(/\s+/);
        return (
            subgroups[lines.indexOf(line)] ?? { name, leastMemoryBytes: parseSize(size.join("")) }
        );
    }
    const makeRequest = () => ({
        subgroups: parseLines(text.value)
            .map(parse)
            .sort((a, b) => Number(a.leastMemoryBytes ?? 0) - Number(b.leastMemoryBytes ?? 0)),
    });
    const hint = "One a line: a name, and the least memory that a node needs to be in it";
    return settingsForm(
        page,
        "Save subgroups",
        "Placement/ChangeRules",
        makeRequest,
        field("Subgroups", text, hint),
    );
}

/**
 * @param {Page} page
 * @param {Record<string, string>} limits
 */
function limitsForm(page, limits) {
    const percent = input({
        type: "number",
        min: 0,
        max: 100,
        value: limits.mostCpuPercent,
        required: true,
    });
    const perUser = input({ type: "number", min: 0, value: limits.mostPerUser, required: true });
    const longest = durationInput(limits.longestMs);
    const lead = durationInput(limits.mostLeadMs);
    const makeRequest = () => ({
        mostCpuPercent: percent.valueAsNumber,
        mostPerUser: perUser.valueAsNumber,
        longestMs: longest.read(),
        mostLeadMs: lead.read(),
    });
    return settingsForm(
        page,
        "Save limits",
        "Reservations/ChangeReservationLimits",
        makeRequest,
        fields(field("Share of the cluster, %", percent), field("Reservations at once", perUser)),
        fields(field("Longest", longest.control), field("Furthest ahead", lead.control)),
    );
}

/**
 * @param {Page} page
 * @param {Record<string, string>} settings
 */
function jobsForm(page, settings) {
    const retention = durationInput(settings.retentionMs, { placeholder: "For ever" });
    const lease = durationInput(settings.leaseMs);
    return settingsForm(
        page,
        "Save settings",
        "Computation/ChangeSettings",
        () => ({ retentionMs: retention.read(), leaseMs: lease.read() }),
        field(
            "Keep ended jobs for",
            retention.control,
            "Older ones are deleted, with their output",
        ),
        field("Wait for a lost node for", lease.control, "Then its tasks run elsewhere"),
    );
}

/** @param {Page} page */
export async function render(page) {
    const [rules, { policy }, { limits }, settings, site] = await Promise.all([
        call("Placement/GetRules", {}, page.signal),
        call("Placement/RankNodes", {}, page.signal),
        call("Reservations/ListReservations", {}, page.signal),
        call("Computation/GetSettings", {}, page.signal),
        call("Accounting/GetSiteRules", {}, page.signal),
    ]);
    return [
        heading("Scheduling", "A change applies to every task that has not started."),
        card("How nodes are ranked", policyForm(page, policy)),
        classCard(page, rules),
        columns(
            card("What one user may reserve", limitsForm(page, limits)),
            card("Memory subgroups", subgroupForm(page, rules.subgroups)),
            card("Jobs", jobsForm(page, settings)),
        ),
        columns(
            card("What users' tasks can reach", sandboxForm(page, settings.sandbox ?? {})),
            card("Site rules", siteForm(page, site)),
        ),
    ];
}
