// Starts the portal: gets a session, and then shows the page that the address names.
import { Frame } from "./frame.js";
import { fill } from "./lib/dom.js";
import { call, credentials, hasCode } from "./lib/rpc.js";
import { recall, remember } from "./lib/storage.js";
import { explain } from "./lib/widgets.js";
import { askAgain, loginPage } from "./login.js";
import { applyTheme } from "./theme.js";

/** @typedef {import("./login.js").Session} Session */

const LINK_PREFIX = "#login=";

const TOKEN_KEY = "csrf-token";

const root = /** @type {HTMLElement} */ (document.getElementById("portal"));

/** @type {Frame | undefined} */
let frame;
let isAskingAgain = false;

/** Only Login gives the token, so other tabs and later visits get it from storage. */
function keepToken(token = "") {
    credentials.csrfToken = token;
    remember(TOKEN_KEY, token);
}

/** @returns {Promise<Session>} */
function resumeSession() {
    credentials.csrfToken = recall(TOKEN_KEY);
    return call("Sessions/GetSession");
}

/** @param {Session} session */
function enter(session) {
    keepToken(session.csrfToken);
    credentials.onRefused = () => recover(session);
    frame?.close();
    frame = new Frame(root, session.user, logOut);
}

/** @param {string} [problem] */
function leave(problem) {
    credentials.onRefused = () => {};
    frame?.close();
    frame = undefined;
    document.title = "Log in · Hydra";
    fill(root, loginPage(enter, problem));
    root.querySelector("input")?.focus();
}

async function logOut() {
    await call("Sessions/Logout");
    keepToken();
    history.replaceState(null, "", "/");
    leave();
}

/**
 * The page stays as it is meanwhile, so that nothing that was typed is lost.
 * @param {Session} old
 */
async function recover(old) {
    if (isAskingAgain) {
        return;
    }
    isAskingAgain = true;
    /** @type {Session | undefined} Another tab may have logged in. */
    const session = await resumeSession().catch(() => askAgain(old.user.name));
    isAskingAgain = false;
    if (!session) {
        leave();
    } else if (session.user.name === old.user.name) {
        keepToken(session.csrfToken);
    } else {
        enter(session);
    }
}

async function start() {
    const isLink = location.hash.startsWith(LINK_PREFIX);
    const linkSecret = location.hash.slice(LINK_PREFIX.length);
    if (isLink) {
        history.replaceState(null, "", "/");
    }
    try {
        const asked = isLink
            ? call("Sessions/Login", { linkSecret, forBrowser: true })
            : resumeSession();
        enter(await asked);
    } catch (error) {
        if (!hasCode(error, "unauthenticated")) {
            leave(explain(error));
        } else if (isLink) {
            leave('That link has been used, or has expired. "hydractl portal" prints a new one.');
        } else {
            leave();
        }
    }
}

addEventListener("hashchange", () => {
    if (location.hash.startsWith(LINK_PREFIX)) {
        start();
    } else {
        frame?.showPage();
    }
});
applyTheme();
start();
