// One project: who may use it, its account, and its ledger.
import { element } from "../lib/dom.js";
import { formatEnum, formatTime } from "../lib/format.js";
import { checkbox, field, fields, form, formDialog, input, select } from "../lib/forms.js";
import { call, newRequestId } from "../lib/rpc.js";
import { describeMethod, logTable, memberChanges } from "../lib/sharing.js";
import { balance, formatUnits, parseUnits } from "../lib/units.js";
import {
    button,
    card,
    columns,
    empty,
    figures,
    heading,
    link,
    muted,
    table,
    toast,
} from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/sharing.js").Account} Account */
/** @typedef {import("../lib/sharing.js").Project} Project */
/** @typedef {{name: string, members?: string[]}} Group */

/**
 * @typedef {object} LedgerEntry
 * @property {string} id
 * @property {string} timeMs
 * @property {string} kind
 * @property {string} [user]
 * @property {string} [job]
 * @property {string} [microunits]
 * @property {string} [note]
 */

/**
 * @param {Page} page
 * @param {Project} project
 */
function accessForm(page, project) {
    const disabled = !page.user.isAdministrator;
    const description = input({ value: project.description });
    const members = input({ value: project.members?.join(", ") });
    const owner = input({ value: project.owner, required: true, disabled });
    const fairShare = input({
        type: "number",
        min: 1,
        max: 10000,
        value: project.fairShare,
        required: true,
        disabled,
    });
    const isClosed = checkbox(project.isClosed);
    isClosed.disabled = disabled;

    async function onSubmit() {
        const administered = {
            owner: owner.value.trim(),
            fairShare: fairShare.valueAsNumber,
            isClosed: isClosed.checked,
        };
        await call("People/SaveProject", {
            name: project.name,
            description: description.value,
            ...memberChanges(project.members, members.value),
            ...(disabled ? {} : administered),
        });
        toast(`Saved ${project.name}.`);
        await page.refresh();
    }
    const groups = project.groups ? ` Groups with access: ${project.groups.join(", ")}.` : "";
    return form(
        { submit: "Save project", onSubmit },
        field("Description", description),
        field("Members", members, `User names, with commas between.${groups}`),
        fields(field("Owner", owner), field("Fair share", fairShare, "Against other projects")),
        field("Closed", isClosed, "It takes no new jobs"),
    );
}

/**
 * Those whom the account knows, and those who have access.
 * @param {Project} project
 * @param {Account | undefined} account
 * @param {Group[]} groups
 */
function sharers(project, account, groups) {
    const known = account?.members?.map((member) => member.user) ?? [];
    const grouped = groups
        .filter(({ name }) => project.groups?.includes(name))
        .flatMap((group) => group.members ?? []);
    return [...new Set([project.owner, ...(project.members ?? []), ...grouped, ...known])].sort();
}

/**
 * @param {Page} page
 * @param {Project} project
 * @param {Account | undefined} account
 * @param {{costs: string[], groups: Group[]}} choices
 */
function termsForm(page, project, account, { costs, groups }) {
    const disabled = !page.user.isAdministrator;
    const percent = (/** @type {number} */ value) =>
        input({ type: "number", min: 0, max: 100, value, required: true });
    const cost = select(
        [["", "A unit an hour"], ...(disabled && account?.cost ? [account.cost] : costs)],
        account?.cost,
        { disabled },
    );
    const shared = percent(account ? (account.sharedPercent ?? 0) : 100);
    const allowsOverrun = checkbox(account?.allowsOverrun);
    allowsOverrun.disabled = disabled;
    const shares = sharers(project, account, groups).map((user) => ({
        user,
        control: percent(account?.members?.find((each) => each.user === user)?.percent ?? 0),
    }));

    async function onSubmit() {
        const administered = { cost: cost.value, allowsOverrun: allowsOverrun.checked };
        await call("Accounting/SetTerms", {
            project: project.name,
            sharedPercent: shared.valueAsNumber,
            shares: shares
                .map(({ user, control }) => ({ user, percent: control.valueAsNumber }))
                .filter((share) => share.percent > 0),
            ...(disabled ? {} : administered),
        });
        toast(`Saved the terms of ${project.name}.`);
        await page.refresh();
    }
    return form(
        { submit: account ? "Save terms" : "Open an account", onSubmit },
        fields(
            field("Cost structure", cost),
            field("Shared, %", shared, "100 is all shared, and 0 no sharing"),
        ),
        muted("The rest of each deposit goes to the members, by percentages that add up to 100."),
        element(
            "div",
            { class: "fields narrow" },
            shares.map(({ user, control }) => field(`${user}, %`, control)),
        ),
        field("Allow over-run", allowsOverrun, "Jobs go on into debt, at the over-run rate"),
    );
}

/**
 * @param {Page} page
 * @param {Project} project
 */
function deposit(page, { name }) {
    const amount = input({ required: true, inputmode: "decimal" });
    const note = input();
    const requestId = newRequestId();

    async function onSubmit() {
        const microunits = parseUnits(amount.value);
        await call("Accounting/Deposit", {
            requestId,
            project: name,
            microunits,
            note: note.value,
        });
        toast(`Deposited ${formatUnits(microunits)} units.`);
        await page.refresh();
    }
    formDialog(
        `Deposit into ${name}`,
        { submit: "Make the deposit", onSubmit },
        fields(field("Units", amount, "Any debt is repaid first"), field("Note", note)),
    );
}

/** @param {Account} account */
function accountFigures(account) {
    return figures([
        {
            label: "Balance",
            value: balance(account.balanceMicrounits),
            detail: describeMethod(account),
        },
        { label: "Shared", value: balance(account.sharedMicrounits) },
        { label: "Held for active jobs", value: formatUnits(account.heldMicrounits) },
    ]);
}

/** @param {Account} account */
function memberTable({ members = [] }) {
    return table(
        [
            { title: "User", cell: (member) => member.user },
            { title: "Share", cell: (member) => `${member.percent ?? 0}%`, isNumber: true },
            {
                title: "Balance",
                cell: (member) => balance(member.balanceMicrounits),
                isNumber: true,
            },
            { title: "Held", cell: (member) => formatUnits(member.heldMicrounits), isNumber: true },
        ],
        members,
        empty("No personal units", "Everything is paid from the shared balance."),
    );
}

/**
 * @param {Page} page
 * @param {string} project
 */
function ledger(page, project) {
    /** @type {import("../lib/widgets.js").Column<LedgerEntry>[]} */
    const layout = [
        {
            title: "Time",
            cell: (entry) => element("span", { class: "moment" }, formatTime(entry.timeMs)),
        },
        { title: "Kind", cell: (entry) => formatEnum(entry.kind) },
        { title: "Balance of", cell: (entry) => entry.user ?? muted("Shared") },
        { title: "Job", cell: ({ job }) => job && link(job, `/jobs/${job}`) },
        { title: "Note", cell: (entry) => entry.note },
        { title: "Units", cell: (entry) => formatUnits(entry.microunits), isNumber: true },
    ];
    return logTable(
        layout,
        (beforeId) => call("Accounting/ListLedger", { project, beforeId }, page.signal),
        empty("No entries", "The first will be a deposit."),
    );
}

/** @param {Page} page */
async function fetchChoices(page) {
    if (!page.user.isAdministrator) {
        return { costs: [], groups: [] };
    }
    /** @type {[{costs?: {name: string}[]}, {groups?: Group[]}]} */
    const [{ costs = [] }, { groups = [] }] = await Promise.all([
        call("Accounting/ListCosts", {}, page.signal),
        call("People/ListGroups", {}, page.signal),
    ]);
    return { costs: costs.map((cost) => cost.name), groups };
}

/** @param {Page} page */
export async function render(page) {
    /** @type {[{projects?: Project[]}, {accounts?: Account[]}, {costs: string[], groups: Group[]}]} */
    const [{ projects }, { accounts }, choices] = await Promise.all([
        call("People/ListProjects", {}, page.signal),
        call("Accounting/ListAccounts", {}, page.signal),
        fetchChoices(page),
    ]);
    const { name: user, isAdministrator } = page.user;
    const project = projects?.find(({ name }) => name === page.subject);
    if (!project || (!isAdministrator && project.owner !== user)) {
        return [
            empty(`You have no project called ${page.subject}`, link("All projects", "/projects")),
        ];
    }
    const account = accounts?.find((each) => each.project === project.name);
    const terms =
        account || isAdministrator
            ? termsForm(page, project, account, choices)
            : empty("Its jobs are not charged for", "An administrator can open an account.");
    return [
        heading(
            project.name,
            project.description,
            link("Its jobs", `/jobs?project=${project.name}`, "button"),
            account &&
                isAdministrator &&
                button("Deposit", () => deposit(page, project), "primary"),
        ),
        account && accountFigures(account),
        columns(card("Access", accessForm(page, project)), card("Terms", terms)),
        account && card("Members' units", memberTable(account)),
        account && card("Ledger", await ledger(page, project.name)),
    ];
}
