// The pages, in the order of the menu.

/**
 * @typedef {object} Route
 * @property {string} path The page at "/jobs" also gets "/jobs/3", unless it has a `detail`.
 * @property {string} title
 * @property {string} [group] Its heading in the menu. Without one it is not listed.
 * @property {string} module In pages/. It exports `render`.
 * @property {string} [detail] The module for a path that goes on.
 * @property {(user: import("./lib/page.js").User) => boolean} [isFor] By default, everyone.
 */

/** @type {NonNullable<Route["isFor"]>} */
const administrators = (user) => !!user.isAdministrator;

/** @type {NonNullable<Route["isFor"]>} */
const owners = (user) => administrators(user) || !!user.ownedProjects?.length;

const ADMINISTRATION = { group: "Administration", isFor: administrators };

/** @type {Route[]} */
export const ROUTES = [
    { path: "/", title: "Overview", group: "Cluster", module: "overview" },
    { path: "/nodes", title: "Nodes", group: "Cluster", module: "nodes", detail: "node" },
    { path: "/pools", title: "Pools", group: "Cluster", module: "pools" },
    { path: "/jobs", title: "Jobs", group: "Work", module: "jobs", detail: "job" },
    { path: "/submit", title: "Submit a job", group: "Work", module: "submit" },
    { path: "/debug", title: "Debugger", group: "Work", module: "debug", detail: "debug_run" },
    { path: "/guests", title: "Guests", group: "Work", module: "guests" },
    { path: "/images", title: "Images", group: "Work", module: "images" },
    { path: "/reservations", title: "Reservations", group: "Work", module: "reservations" },
    { path: "/usage", title: "Usage", group: "Work", module: "usage" },
    { path: "/shell", title: "Shell", group: "Tools", module: "shell", isFor: administrators },
    { path: "/methods", title: "RPC methods", group: "Tools", module: "methods" },
    { ...ADMINISTRATION, path: "/users", title: "Users", module: "users" },
    { ...ADMINISTRATION, path: "/costs", title: "Costs", module: "costs" },
    { ...ADMINISTRATION, path: "/scheduling", title: "Scheduling", module: "scheduling" },
    {
        ...ADMINISTRATION,
        path: "/projects",
        title: "Projects",
        module: "projects",
        detail: "project",
        isFor: owners,
    },
    { path: "/account", title: "Account", module: "account" },
];
