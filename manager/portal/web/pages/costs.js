// Administration: what a CPU-hour costs.
import { confirmChange } from "../lib/changes.js";
import { element } from "../lib/dom.js";
import { field, fields, formDialog, input } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import { formatUnits, parseUnits, unitsAsText } from "../lib/units.js";
import { button, card, empty, heading, link, muted, row, table, toast } from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/sharing.js").Account} Account */
/** @typedef {import("../lib/sharing.js").Cost} Cost */

/**
 * @param {Page} page
 * @param {Cost[]} costs
 * @param {Cost} [cost] Absent for a new one.
 */
function edit(page, costs, cost) {
    /** @param {string | undefined} microunits */
    const rate = (microunits) =>
        input({ value: cost ? unitsAsText(microunits) : 1, required: true, inputmode: "decimal" });
    const name = input({ value: cost?.name, required: true, disabled: !!cost });
    const description = input({ value: cost?.description });
    const normal = rate(cost?.normalRateMicrounits);
    const overrun = rate(cost?.overrunRateMicrounits);

    async function onSubmit() {
        if (!cost && costs.some((each) => each.name === name.value.trim())) {
            throw new Error(`there is already one called ${name.value}: edit that instead`);
        }
        const saved = await call("Accounting/SaveCost", {
            name: name.value.trim(),
            description: description.value,
            normalRateMicrounits: parseUnits(normal.value),
            overrunRateMicrounits: parseUnits(overrun.value),
        });
        toast(`Saved ${saved.name}.`);
        await page.refresh();
    }
    formDialog(
        cost ? `Edit ${cost.name}` : "New cost structure",
        { submit: "Save rates", onSubmit },
        fields(field("Name", name), field("Description", description)),
        fields(
            field("Normal rate", normal, "Units for a CPU-hour that the balance covers"),
            field("Over-run rate", overrun, "And for one that it does not"),
        ),
    );
}

/**
 * @param {Page} page
 * @param {Cost} cost
 */
function remove(page, { name }) {
    const words = {
        title: `Remove ${name}?`,
        submit: "Remove rates",
        effect: "What was charged at these rates stays in the ledger.",
    };
    confirmChange(page, words, "Accounting/RemoveCost", { name });
}

/** @param {Page} page */
export async function render(page) {
    /** @type {[{costs?: Cost[]}, {accounts?: Account[]}]} */
    const [{ costs = [] }, { accounts = [] }] = await Promise.all([
        call("Accounting/ListCosts", {}, page.signal),
        call("Accounting/ListAccounts", {}, page.signal),
    ]);
    /** @param {Cost} cost */
    function projectsAt({ name }) {
        const projects = accounts.filter((each) => each.cost === name).map((each) => each.project);
        const links = projects.map((project) => link(project, `/projects/${project}`));
        return links.length > 0 ? element("div", {}, row(links)) : muted("None");
    }
    /** @param {Cost} cost */
    const actions = (cost) => [
        button("Edit", () => edit(page, costs, cost), "small"),
        " ",
        button("Remove", () => remove(page, cost), "small danger"),
    ];
    const listing = table(
        [
            { title: "Name", cell: (cost) => cost.name },
            { title: "Description", cell: (cost) => cost.description },
            { title: "Projects", cell: projectsAt },
            {
                title: "Normal",
                cell: (cost) => formatUnits(cost.normalRateMicrounits),
                isNumber: true,
            },
            {
                title: "Over-run",
                cell: (cost) => formatUnits(cost.overrunRateMicrounits),
                isNumber: true,
            },
            { title: "", cell: actions, isNumber: true },
        ],
        costs,
        empty("No cost structures", "Add one to charge a project at rates of its own."),
    );
    const add = button("New cost structure", () => edit(page, costs), "primary");
    return [
        heading("Costs", "The units that a project pays for a CPU-hour.", add),
        card("Cost structures", listing),
    ];
}
