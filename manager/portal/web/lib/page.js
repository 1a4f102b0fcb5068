// What a page is given, and how long it lives.
import { element, fill } from "./dom.js";
import { RpcError, hasCode } from "./rpc.js";
import { button, empty, explain, link, loading, notice } from "./widgets.js";

/**
 * @typedef {object} User
 * @property {string} name
 * @property {string} [fullName]
 * @property {boolean} [isAdministrator]
 * @property {boolean} [hasPassword]
 * @property {string[]} [groups]
 * @property {string[]} [projects]
 * @property {string[]} [ownedProjects]
 */

/** @typedef {(page: Page) => Promise<import("./dom.js").Content[]>} Render */

/** Goes to another page. @param {string} path Such as "/jobs/3". */
export function navigate(path) {
    location.hash = path;
}

/**
 * Resolves after a while, and not before the tab can be seen; or as soon as `signal` is aborted.
 * @param {number} delayMs
 * @param {AbortSignal} signal
 */
export async function pause(delayMs, signal) {
    const done = new AbortController();
    await new Promise((resolve) => {
        const whenVisible = () => document.hidden || resolve(null);
        const timer = setTimeout(() => {
            document.addEventListener("visibilitychange", whenVisible, { signal: done.signal });
            whenVisible();
        }, delayMs);
        done.signal.addEventListener("abort", () => clearTimeout(timer));
        signal.addEventListener("abort", resolve, { signal: done.signal });
        if (signal.aborted) {
            resolve(null);
        }
    });
    done.abort();
}

export class Page {
    #life = new AbortController();
    #trouble = element("div");
    #root;
    #render;

    /**
     * @param {HTMLElement} root
     * @param {Render} render
     * @param {User} user
     * @param {string} subject What follows the page's own path, such as a job's id. May be empty.
     * @param {URLSearchParams} query
     */
    constructor(root, render, user, subject, query) {
        this.#root = root;
        this.#render = render;
        this.user = user;
        this.subject = subject;
        this.query = query;
    }

    /** Aborted when the page is left or refreshed. Give it to each call that only reads. */
    get signal() {
        return this.#life.signal;
    }

    async open() {
        fill(this.#root, loading());
        await this.refresh();
    }

    close() {
        this.#life.abort();
    }

    /** Renders the page again, as after a change. One that has been left stays so. */
    async refresh() {
        if (this.signal.aborted) {
            return;
        }
        this.#life.abort();
        this.#life = new AbortController();
        const { signal } = this;
        const content = await this.#render(this).catch((error) => [this.#describeFailure(error)]);
        if (!signal.aborted) {
            fill(this.#trouble);
            fill(this.#root, this.#trouble, ...content);
        }
    }

    /** @param {unknown} error */
    #describeFailure(error) {
        const isFinal = hasCode(error, "not_found") || hasCode(error, "permission_denied");
        // A browser does not try again to fetch a module that it failed to get.
        const retry = () => (error instanceof RpcError ? this.refresh() : location.reload());
        const way = isFinal
            ? link("Go to the overview", "/", "button")
            : button("Try again", retry);
        return empty("This page cannot be shown", explain(error), way);
    }

    /**
     * Runs `work` now, and then again and again for as long as the page is open. Only the first
     * failure is thrown. Later ones are shown until it succeeds again.
     * @param {number | (() => number)} intervalMs
     * @param {() => Promise<unknown>} work
     */
    async keepFresh(intervalMs, work) {
        const { signal } = this;
        await work();
        this.#repeat(typeof intervalMs === "number" ? () => intervalMs : intervalMs, work, signal);
    }

    /**
     * @param {() => number} intervalMs
     * @param {() => Promise<unknown>} work
     * @param {AbortSignal} signal
     */
    async #repeat(intervalMs, work, signal) {
        const rest = () => pause(intervalMs(), signal);
        for (await rest(); !signal.aborted; await rest()) {
            try {
                await work();
                fill(this.#trouble);
            } catch (error) {
                if (!signal.aborted) {
                    const text = `This page is out of date. ${explain(error)}`;
                    fill(this.#trouble, notice(text, "warning"));
                }
            }
        }
    }
}
