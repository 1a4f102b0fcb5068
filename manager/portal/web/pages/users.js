// Administration: users, their groups, and the audit log.
import { confirmChange } from "../lib/changes.js";
import { element } from "../lib/dom.js";
import { formatEnum, formatTime } from "../lib/format.js";
import { checkbox, field, fields, formDialog, input, select } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import { logTable, memberChanges } from "../lib/sharing.js";
import { badge, button, card, empty, heading, link, row, table, toast } from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/page.js").User & {isDisabled?: boolean}} User */
/** @typedef {{name: string, members?: string[], project?: string}} Group */

/**
 * @typedef {object} AuditEntry
 * @property {string} id
 * @property {string} timeMs
 * @property {string} [user]
 * @property {string} method
 * @property {string} [details]
 * @property {string} [outcome]
 */

/**
 * @param {Page} page
 * @param {User} [user] Absent for a new one.
 */
function editUser(page, user) {
    const name = input({ value: user?.name, required: true, disabled: !!user });
    const fullName = input({ value: user?.fullName });
    const password = input({ type: "password", autocomplete: "new-password" });
    const isAdministrator = checkbox(user?.isAdministrator);
    const isDisabled = checkbox(user?.isDisabled);

    async function onSubmit() {
        const saved = await call("People/SaveUser", {
            name: name.value.trim(),
            fullName: fullName.value,
            password: password.value || undefined,
            isAdministrator: isAdministrator.checked,
            isDisabled: isDisabled.checked,
            isNew: !user,
        });
        toast(`Saved ${saved.name}.`);
        await page.refresh();
    }
    const hint = user?.hasPassword
        ? "Empty keeps the present one"
        : "Without one, only tokens work";
    formDialog(
        user ? `Edit ${user.name}` : "New user",
        { submit: "Save user", onSubmit },
        fields(field("User name", name), field("Full name", fullName)),
        field("Password", password, hint),
        field("Administrator", isAdministrator, "Controls everything, and has no sandbox"),
        user && field("Disabled", isDisabled, "Cannot log in, and no token of theirs works"),
    );
}

/**
 * @param {Page} page
 * @param {User[]} users
 */
function userTable(page, users) {
    /** @param {User} user */
    const standing = (user) =>
        row(
            user.isAdministrator ? badge("Administrator", "info") : badge("User"),
            user.isDisabled && badge("Disabled", "bad"),
        );
    return table(
        [
            { title: "User", cell: ({ name }) => link(name, `/jobs?user=${name}`) },
            { title: "Full name", cell: (user) => user.fullName },
            { title: "Role", cell: standing },
            { title: "Logs in by", cell: (user) => (user.hasPassword ? "Password" : "Token") },
            { title: "Groups", cell: (user) => user.groups?.join(", ") },
            { title: "Projects", cell: (user) => user.projects?.join(", ") },
            {
                title: "",
                cell: (user) => button("Edit", () => editUser(page, user), "small"),
                isNumber: true,
            },
        ],
        users,
    );
}

/**
 * @param {Page} page
 * @param {string[]} projects
 * @param {Group} [group] Absent for a new one.
 */
function editGroup(page, projects, group) {
    const name = input({ value: group?.name, required: true, disabled: !!group });
    const members = input({ value: group?.members?.join(", ") });
    const project = select([["", "None"], ...projects], group?.project);

    async function onSubmit() {
        const saved = await call("People/SaveGroup", {
            name: name.value.trim(),
            project: project.value,
            ...memberChanges(group?.members, members.value),
            isNew: !group,
        });
        toast(`Saved ${saved.name}.`);
        await page.refresh();
    }
    formDialog(
        group ? `Edit ${group.name}` : "New group",
        { submit: "Save group", onSubmit },
        fields(field("Group name", name), field("Project", project, "Its members may use it")),
        field("Members", members, "User names, with commas between"),
    );
}

/**
 * @param {Page} page
 * @param {Group} group
 */
function removeGroup(page, { name }) {
    const words = {
        title: `Remove ${name}?`,
        submit: "Remove group",
        effect: "Its members stay, but lose the access that they had through it.",
    };
    confirmChange(page, words, "People/RemoveGroup", { name });
}

/**
 * @param {Page} page
 * @param {Group[]} groups
 * @param {string[]} projects
 */
function groupCard(page, groups, projects) {
    /** @param {Group} group */
    const actions = (group) => [
        button("Edit", () => editGroup(page, projects, group), "small"),
        " ",
        button("Remove", () => removeGroup(page, group), "small danger"),
    ];
    const listing = table(
        [
            { title: "Group", cell: (group) => group.name },
            { title: "Members", cell: (group) => group.members?.join(", ") },
            {
                title: "Project",
                cell: ({ project }) => project && link(project, `/projects/${project}`),
            },
            { title: "", cell: actions, isNumber: true },
        ],
        groups,
        empty("No groups", "A group gives all its members access to a project."),
    );
    const add = button("New group", () => editGroup(page, projects), "small");
    return card({ title: "Groups", actions: add }, listing);
}

/** @param {Page} page */
function auditTable(page) {
    /** @type {import("../lib/widgets.js").Column<AuditEntry>[]} */
    const layout = [
        {
            title: "Time",
            cell: (entry) => element("span", { class: "moment" }, formatTime(entry.timeMs)),
        },
        { title: "User", cell: (entry) => entry.user },
        { title: "Action", cell: (entry) => entry.method.split("/").at(-1) },
        { title: "Details", cell: (entry) => element("code", { class: "details" }, entry.details) },
        {
            title: "Outcome",
            cell: ({ outcome }) =>
                outcome === "OK"
                    ? badge("Done", "good")
                    : badge(formatEnum(outcome ?? "UNFINISHED"), "warning"),
        },
    ];
    return logTable(
        layout,
        (beforeId) => call("People/ListAudit", { beforeId }, page.signal),
        empty("No administrative actions yet"),
    );
}

/** @param {Page} page */
export async function render(page) {
    const [{ users }, { groups = [] }, { projects = [] }, audit] = await Promise.all([
        call("People/ListUsers", {}, page.signal),
        call("People/ListGroups", {}, page.signal),
        call("People/ListProjects", {}, page.signal),
        auditTable(page),
    ]);
    const projectNames = projects.map((/** @type {{name: string}} */ each) => each.name);
    const add = button("New user", () => editUser(page), "primary");
    return [
        heading("Users", "Who may use the cluster. Users are disabled, never deleted.", add),
        card("Accounts", userTable(page, users)),
        groupCard(page, groups, projectNames),
        card("Audit log", audit),
    ];
}
