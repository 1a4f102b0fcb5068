// Every method of the manager: its definition, and a way to call it.
import { element, fill } from "../lib/dom.js";
import { formatCount, formatDuration } from "../lib/format.js";
import { field, form, input, textArea } from "../lib/forms.js";
import { RpcError, call, stream } from "../lib/rpc.js";
import {
    badge,
    button,
    card,
    empty,
    heading,
    link,
    muted,
    notice,
    row,
    stack,
} from "../lib/widgets.js";

/** @typedef {import("../lib/page.js").Page} Page */
/** @typedef {{name: string, requestType: string, replyType: string, streamsRequests?: boolean, streamsReplies?: boolean}} Method */

const KEPT_REPLIES = 200;

/** The type of a field in a definition, when that is not one of protobuf's own. */
const FIELD_TYPE = /^ +(?:repeated |optional )?([\w.]*[A-Z][\w.]*) \w+ = \d/gm;

/**
 * @param {Method[]} methods
 * @param {Method} [chosen]
 */
function methodMenu(methods, chosen) {
    const filter = input({
        type: "search",
        placeholder: "Filter",
        "aria-label": "Filter the methods",
    });
    const list = element("nav", { "aria-label": "Methods" });

    /** @param {Method} method */
    function item(method) {
        const made = link(method.name.split("/")[1], `/methods/${method.name}`);
        made.ariaCurrent = method === chosen ? "true" : null;
        return element("li", {}, made);
    }
    function show() {
        const wanted = filter.value.trim().toLowerCase();
        const matching = methods.filter(({ name }) => name.toLowerCase().includes(wanted));
        const services = [...new Set(matching.map(({ name }) => name.split("/")[0]))];
        const groups = services.map((service) => [
            element("p", {}, service.replace("hydra.v1.", "")),
            element(
                "ul",
                {},
                matching.filter(({ name }) => name.startsWith(`${service}/`)).map(item),
            ),
        ]);
        fill(list, groups.length > 0 ? groups : empty("No method matches"));
    }
    filter.addEventListener("input", show);
    show();
    requestAnimationFrame(() =>
        list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }),
    );
    return element("div", { class: "card methods" }, filter, list);
}

/**
 * Looks a type up as protobuf does, from the innermost scope outwards.
 * @param {string} type
 * @param {string} scope
 * @param {AbortSignal} signal
 * @returns {Promise<{symbol: string, definition: string}>}
 */
async function resolve(type, scope, signal) {
    const symbol = scope ? `${scope}.${type}` : type.replace(/^\./, "");
    try {
        return { symbol, ...(await call("Portal/DescribeSymbol", { symbol }, signal)) };
    } catch (error) {
        if (!scope) {
            throw error;
        }
        return resolve(type, scope.replace(/\.?\w+$/, ""), signal);
    }
}

/**
 * A definition, with a button to show each type that it uses and does not hold.
 * @param {{symbol: string, definition: string}} described
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function definitionView({ symbol, definition }, signal) {
    const lines = definition
        .split(/(?<=\n)/)
        .map((line) => (/^ *\/\//.test(line) ? muted(line) : line));
    const types = [...new Set([...definition.matchAll(FIELD_TYPE)].map(([, type]) => type))];
    const buttons = types
        .filter((type) => !definition.includes(` ${type.split(".").at(-1)} {`))
        .map((type) => {
            const show = async () => {
                whole.append(definitionView(await resolve(type, symbol, signal), signal));
                made.remove();
            };
            /** @type {HTMLElement} */
            const made = button(`Show ${type}`, show, "small");
            return made;
        });
    /** @type {HTMLElement} */
    const whole = stack(element("pre", { class: "listing" }, lines), row(buttons));
    return whole;
}

/**
 * @param {Method} method
 * @param {string} example
 * @param {AbortSignal} pageSignal
 */
function caller({ name, streamsReplies }, example, pageSignal) {
    const request = textArea({ rows: 6 }, "{}");
    const state = row();
    const replies = element("pre", {
        class: "output",
        tabindex: 0,
        role: "group",
        "aria-label": "Reply",
    });

    /** @param {AbortSignal} signal */
    async function* repliesTo(signal) {
        yield* streamsReplies
            ? stream(name, request.value, signal)
            : [await call(name, request.value, signal)];
    }

    async function onSubmit() {
        const stopper = new AbortController();
        const startMs = performance.now();
        let count = 0;
        fill(replies);
        fill(
            state,
            button("Stop", () => stopper.abort(), "danger"),
        );
        try {
            for await (const reply of repliesTo(AbortSignal.any([pageSignal, stopper.signal]))) {
                replies.append(`${JSON.stringify(reply, null, 2)}\n`);
                if (++count > KEPT_REPLIES) {
                    replies.firstChild?.remove();
                    replies.classList.add("shortened");
                }
            }
            const took = formatDuration(performance.now() - startMs);
            fill(
                state,
                badge("OK", "good"),
                muted(streamsReplies ? `${formatCount(count, "message")} in ${took}` : took),
            );
        } catch (error) {
            fill(state, error instanceof RpcError && badge(error.code.toUpperCase(), "bad"));
            throw error;
        }
    }
    const showFields = () => {
        request.value = example;
        request.rows = Math.min(20, Math.max(request.rows, example.split("\n").length));
    };
    const actions = [button("Show every field", showFields), state];
    const hint = "JSON, with bytes in base64. The call is real, and is made as you.";
    return [form({ submit: "Call", onSubmit, actions }, field("Request", request, hint)), replies];
}

/**
 * @param {Method} method
 * @param {AbortSignal} signal
 */
async function methodView(method, signal) {
    const symbols = new Set([method.name.replace("/", "."), method.requestType, method.replyType]);
    /** @type {{symbol: string, definition: string, example?: string}[]} */
    const described = await Promise.all([...symbols].map((symbol) => resolve(symbol, "", signal)));
    const way = method.streamsRequests
        ? notice([
              "A browser cannot send a stream of requests. Use ",
              element("code", {}, `hydractl call manager ${method.name}`),
          ])
        : caller(method, described[1].example ?? "{}", signal);
    const definitions = described.map((each) => definitionView(each, signal));
    return stack(card(method.name, way), card("Definition", definitions));
}

/** @param {Page} page */
export async function render(page) {
    /** @type {{methods: Method[]}} */
    const { methods } = await call("Portal/ListMethods", {}, page.signal);
    const isOwn = (/** @type {Method} */ { name }) => Number(name.startsWith("hydra."));
    methods.sort((a, b) => isOwn(b) - isOwn(a) || a.name.localeCompare(b.name));
    const chosen = methods.find(({ name }) => name === page.subject);
    const advice = page.subject
        ? `The manager has none named ${page.subject}.`
        : "You can then read its definition, and call it.";
    const detail = chosen
        ? await methodView(chosen, page.signal)
        : element("div", { class: "card" }, empty("Choose a method", advice));
    return [
        heading("RPC methods", "Everything that the portal and hydractl do is one of these."),
        element("div", { class: "browser" }, methodMenu(methods, chosen), detail),
    ];
}
