// Administration: the projects that the user owns, or all of them.
import { field, fields, formDialog, input, select } from "../lib/forms.js";
import { navigate } from "../lib/page.js";
import { call } from "../lib/rpc.js";
import { describeMethod, memberChanges } from "../lib/sharing.js";
import { balance } from "../lib/units.js";
import { badge, button, card, empty, heading, link, muted, row, table } from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/sharing.js").Account} Account */
/** @typedef {import("../lib/sharing.js").Project} Project */

/** @param {Page} page */
async function create(page) {
    /** @type {{users: {name: string}[]}} */
    const { users } = await call("People/ListUsers", {}, page.signal);
    const name = input({ required: true });
    const owner = select(
        users.map((user) => user.name),
        page.user.name,
    );
    const description = input();
    const members = input();

    async function onSubmit() {
        const made = await call("People/SaveProject", {
            name: name.value.trim(),
            owner: owner.value,
            description: description.value,
            ...memberChanges([], members.value),
            isNew: true,
        });
        navigate(`/projects/${made.name}`);
    }
    formDialog(
        "New project",
        { submit: "Add project", onSubmit },
        fields(field("Name", name), field("Owner", owner, "Grants access, and sees its jobs")),
        field("Description", description),
        field("Members", members, "User names, with commas between"),
    );
}

/** @param {Page} page */
export async function render(page) {
    /** @type {[{projects?: Project[]}, {accounts?: Account[]}]} */
    const [{ projects = [] }, { accounts = [] }] = await Promise.all([
        call("People/ListProjects", {}, page.signal),
        call("Accounting/ListAccounts", {}, page.signal),
    ]);
    const rows = projects
        .filter((project) => page.user.isAdministrator || project.owner === page.user.name)
        .map((each) => ({
            ...each,
            account: accounts.find(({ project }) => project === each.name),
        }));
    const listing = table(
        [
            {
                title: "Project",
                cell: ({ name, isClosed }) =>
                    row(link(name, `/projects/${name}`), isClosed && badge("Closed")),
            },
            { title: "Description", cell: (project) => project.description },
            { title: "Owner", cell: (project) => project.owner },
            {
                title: "Method",
                cell: ({ account }) => (account ? describeMethod(account) : muted("Not charged")),
            },
            { title: "Members", cell: (project) => project.members?.length ?? 0, isNumber: true },
            { title: "Fair share", cell: (project) => project.fairShare, isNumber: true },
            {
                title: "Balance",
                cell: ({ account }) => account && balance(account.balanceMicrounits),
                isNumber: true,
            },
        ],
        rows,
        empty("No projects", "A project gives its members a share of the cluster, and an account."),
    );
    const add = page.user.isAdministrator && button("New project", () => create(page), "primary");
    return [
        heading("Projects", "Who works on what, and what they may spend.", add),
        card(page.user.isAdministrator ? "All projects" : "Those that you own", listing),
    ];
}
