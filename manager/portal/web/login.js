// Asking for a name and a password.
import { element } from "./lib/dom.js";
import { field, form, formDialog, input } from "./lib/forms.js";
import { call } from "./lib/rpc.js";
import { muted, notice } from "./lib/widgets.js";

/** @typedef {{user: import("./lib/page.js").User, csrfToken: string}} Session */

/** @param {(session: Session) => void} onSession */
function loginParts(onSession, name = "") {
    const user = input({ required: true, autocomplete: "username", value: name });
    const password = input({
        type: "password",
        required: true,
        autocomplete: "current-password",
        autofocus: !!name,
    });
    async function onSubmit() {
        const request = { user: user.value.trim(), password: password.value, forBrowser: true };
        onSession(await call("Sessions/Login", request));
    }
    const advice = muted(
        "No password? ",
        element("code", {}, "hydractl portal"),
        " prints a link that logs you in.",
    );
    return {
        options: { submit: "Log in", onSubmit },
        content: [field("User", user), field("Password", password), advice],
    };
}

/**
 * @param {(session: Session) => void} onSession
 * @param {string} [problem]
 */
export function loginPage(onSession, problem) {
    const { options, content } = loginParts(onSession);
    return element(
        "main",
        { class: "login card" },
        element("h1", { class: "brand" }, element("img", { src: "/icon.svg", alt: "" }), "Hydra"),
        problem ? notice(problem, "warning") : null,
        form(options, content),
    );
}

/**
 * Asks over the open page. There is no session if the dialog is closed.
 * @param {string} name
 * @returns {Promise<Session | undefined>}
 */
export function askAgain(name) {
    return new Promise((resolve) => {
        const { options, content } = loginParts(resolve, name);
        const reason = element("p", {}, "Log in again to carry on where you were.");
        const opened = formDialog("Your session has ended", options, reason, content);
        opened.addEventListener("close", () => resolve(undefined));
    });
}
