// The parts of the scheduling page for the sandbox, the site's filter and its hook.
import { durationInput, settingsForm } from "../../lib/changes.js";
import { element } from "../../lib/dom.js";
import { formatCount, parseLines } from "../../lib/format.js";
import { checkbox, field, textArea } from "../../lib/forms.js";
import { badge, facts } from "../../lib/widgets.js";

/** @typedef {import("../../lib/page.js").Page} Page */

/**
 * @typedef {object} SiteRules
 * @property {boolean} [requiresProject]
 * @property {string} programTimeoutMs
 * @property {string} filter
 * @property {boolean} [hasFilter]
 * @property {string} hook
 * @property {boolean} [hasHook]
 * @property {string} [untoldCompletions]
 */

/**
 * @param {Page} page
 * @param {{readablePaths?: string[], writablePaths?: string[], hasNetwork?: boolean}} sandbox
 */
export function sandboxForm(page, sandbox) {
    const readable = textArea({ rows: 2 }, sandbox.readablePaths?.join("\n"));
    const writable = textArea({ rows: 2 }, sandbox.writablePaths?.join("\n"));
    const hasNetwork = checkbox(sandbox.hasNetwork);
    const makeRequest = () => ({
        sandbox: {
            readablePaths: parseLines(readable.value),
            writablePaths: parseLines(writable.value),
            hasNetwork: hasNetwork.checked,
        },
    });
    return settingsForm(
        page,
        "Save sandbox",
        "Computation/ChangeSettings",
        makeRequest,
        field("Paths to read", readable, "One a line, as they are on the nodes"),
        field("Paths to write", writable, "Every user can change what is in them"),
        field("The node's network", hasNetwork),
    );
}

/**
 * @param {string} path
 * @param {boolean | undefined} isThere
 */
function program(path, isThere) {
    const state = isThere ? badge("In use", "good") : badge("Not there");
    return [state, " ", element("code", { class: "details" }, path)];
}

/**
 * @param {Page} page
 * @param {SiteRules} site
 */
export function siteForm(page, site) {
    const requiresProject = checkbox(site.requiresProject);
    const timeout = durationInput(site.programTimeoutMs);
    const untold = site.untoldCompletions;
    return settingsForm(
        page,
        "Save rules",
        "Accounting/ChangeSiteRules",
        () => ({ requiresProject: requiresProject.checked, programTimeoutMs: timeout.read() }),
        field("Require a project", requiresProject, "Otherwise a job with none is free"),
        facts([
            ["Filter", program(site.filter, site.hasFilter)],
            ["Hook", program(site.hook, site.hasHook)],
            ["Yet to tell it of", untold && formatCount(untold, "job")],
        ]),
        field("Their time limit", timeout.control),
    );
}
