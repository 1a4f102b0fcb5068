// The jobs that the user may see, newest first.
import { update } from "../lib/dom.js";
import { SECOND_MS, formatEnum } from "../lib/format.js";
import { field, fields, form, input, select } from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call, hasCode } from "../lib/rpc.js";
import { card, empty, explain, heading, link, row, stack, table } from "../lib/widgets.js";
import { JOB_COLUMNS } from "./parts/jobs.js";

/** @typedef {{state: string, user: string, project: string}} Filter */

const REFRESH_MS = 3 * SECOND_MS;
const STATES = ["ACTIVE", "SUCCEEDED", "FAILED", "CANCELLED"];

/** @param {Record<string, string>} query */
function pathFor(query) {
    return `/jobs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

/** @param {Filter} filter */
function filterForm(filter) {
    /** @type {[string, string][]} */
    const states = STATES.map((each) => [each, formatEnum(each)]);
    const state = select([["", "Any"], ...states], filter.state);
    const user = input({ value: filter.user, placeholder: "Any" });
    const project = input({ value: filter.project, placeholder: "Any" });
    const onSubmit = () =>
        navigate(
            pathFor({ state: state.value, user: user.value.trim(), project: project.value.trim() }),
        );
    const made = form(
        { submit: "Filter", onSubmit },
        fields(field("State", state), field("User", user), field("Project", project)),
    );
    made.className = "inline";
    return made;
}

/** @param {import("../lib/page.js").Page} page */
export async function render(page) {
    const [state, user, project, before] = ["state", "user", "project", "before"].map(
        (name) => page.query.get(name) ?? "",
    );
    const filter = { state, user, project };
    const request = { state: state || undefined, user, project, beforeId: before || undefined };
    const list = stack();

    await page.keepFresh(REFRESH_MS, async () => {
        /** @type {{jobs?: import("./parts/jobs.js").Job[], hasOlder?: boolean, problem?: string}} */
        const {
            jobs = [],
            hasOlder,
            problem,
        } = await call("Computation/ListJobs", request, page.signal).catch((error) =>
            hasCode(error, "not_found") ? { problem: explain(error) } : Promise.reject(error),
        );
        const none =
            state || user || project || before
                ? empty("No job matches", problem, link("Show all jobs", "/jobs"))
                : empty("No jobs yet", link("Submit the first", "/submit"));
        const older = pathFor({ ...filter, before: jobs.at(-1)?.id ?? "" });
        const ways = row(
            before && link("Newest", pathFor(filter), "button"),
            hasOlder && link("Older", older, "button"),
        );
        update(list, table(JOB_COLUMNS, jobs, none), ways);
    });
    return [
        heading("Jobs", null, link("Submit a job", "/submit", "button primary")),
        filterForm(filter),
        card(before ? `Before job ${before}` : "Newest first", list),
    ];
}
