// The menu, and the page beside it.
import { element, fill } from "./lib/dom.js";
import { Page } from "./lib/page.js";
import { RpcError } from "./lib/rpc.js";
import { button, link, row } from "./lib/widgets.js";
import { ROUTES } from "./routes.js";
import { themeChooser } from "./theme.js";

/** @typedef {import("./lib/page.js").User} User */
/** @typedef {import("./routes.js").Route} Route */

/** An address is "#/PAGE/SUBJECT?QUERY". */
function readAddress() {
    const [, name = "", subject = "", query = ""] =
        /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
    const route = ROUTES.find(({ path }) => path === `/${name}`);
    return { route, subject, query: new URLSearchParams(query) };
}

/**
 * @param {Route | undefined} route
 * @param {Page} page
 */
async function render(route, page) {
    if (!route) {
        throw new RpcError("not_found", "there is no page at this address");
    }
    if (route.isFor && !route.isFor(page.user)) {
        throw new RpcError("permission_denied", "this page is for administrators");
    }
    const name = page.subject && route.detail ? route.detail : route.module;
    /** @type {{render: import("./lib/page.js").Render}} */
    const module = await import(`./pages/${name}.js`);
    return module.render(page);
}

/** @param {User} user */
function menuGroups(user) {
    const routes = ROUTES.filter(({ group, isFor }) => group && (!isFor || isFor(user)));
    return [...new Set(routes.map(({ group }) => group))].map((group) => {
        const members = routes.filter((route) => route.group === group);
        const items = members.map(({ title, path }) => element("li", {}, link(title, path)));
        return [element("p", {}, group), element("ul", { "aria-label": group }, items)];
    });
}

export class Frame {
    #main = element("main", { class: "stack", tabindex: -1 });
    #toggle = button(
        "Menu",
        () => this.#setMenuOpen(this.#toggle.ariaExpanded !== "true"),
        "small",
    );
    #menu;
    #user;
    /** @type {Page | undefined} */
    #page;

    /**
     * @param {HTMLElement} root
     * @param {User} user
     * @param {() => Promise<void>} logOut
     */
    constructor(root, user, logOut) {
        this.#user = user;
        const account = row(link(user.name, "/account"), button("Log out", logOut, "small"));
        this.#menu = element(
            "div",
            { class: "menu" },
            element("nav", { "aria-label": "Pages" }, menuGroups(user)),
            element("footer", { class: "stack" }, themeChooser(), account),
        );
        const brand = link([element("img", { src: "/icon.svg", alt: "" }), "Hydra"], "/", "brand");
        const skip = button("Skip to the page", () => this.#main.focus(), "skip");
        const side = element("aside", {}, element("header", {}, brand, this.#toggle), this.#menu);
        fill(root, element("div", { class: "frame" }, skip, side, this.#main));
        this.showPage();
    }

    /** Only a narrow window hides the menu. @param {boolean} isOpen */
    #setMenuOpen(isOpen) {
        this.#toggle.ariaExpanded = String(isOpen);
        this.#menu.classList.toggle("open", isOpen);
    }

    showPage() {
        const { route, subject, query } = readAddress();
        this.close();
        this.#setMenuOpen(false);
        for (const item of this.#menu.querySelectorAll("a")) {
            item.ariaCurrent = item.hash === `#${route?.path}` ? "page" : null;
        }
        document.title = [subject, route?.title, "Hydra"].filter(Boolean).join(" · ");
        this.#page = new Page(
            this.#main,
            (page) => render(route, page),
            this.#user,
            subject,
            query,
        );
        this.#main.focus();
        scrollTo(0, 0);
        this.#page.open();
    }

    close() {
        this.#page?.close();
        document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    }
}
