// Who is logged in, and their password.
import { field, form, input } from "../lib/forms.js";
import { call } from "../lib/rpc.js";
import { card, columns, facts, heading, toast } from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {import("../lib/page.js").User} User */

/**
 * @param {Page} page
 * @param {User} user
 */
function passwordForm(page, user) {
    const old = input({ type: "password", required: true, autocomplete: "current-password" });
    const fresh = input({ type: "password", required: true, autocomplete: "new-password" });
    const repeated = input({ type: "password", required: true, autocomplete: "new-password" });

    async function onSubmit() {
        if (fresh.value !== repeated.value) {
            throw new Error("the two new passwords differ: type them again");
        }
        await call("Sessions/ChangePassword", { oldPassword: old.value, newPassword: fresh.value });
        toast("Your password is changed.");
        await page.refresh();
    }
    return form(
        { submit: user.hasPassword ? "Change password" : "Set password", onSubmit },
        input({ hidden: true, autocomplete: "username", value: user.name }),
        user.hasPassword && field("Present password", old),
        field("New password", fresh),
        field("New password again", repeated),
    );
}

/** @param {Page} page */
export async function render(page) {
    /** @type {{user: User}} */
    const { user } = await call("Sessions/GetSession", {}, page.signal);
    const details = facts([
        ["User", user.name],
        ["Full name", user.fullName],
        ["Role", user.isAdministrator ? "Administrator" : "User"],
        ["Groups", user.groups?.join(", ")],
        ["Projects", user.projects?.join(", ")],
        ["Owner of", user.ownedProjects?.join(", ")],
    ]);
    return [
        heading("Account"),
        columns(card("You", details), card("Password", passwordForm(page, user))),
    ];
}
