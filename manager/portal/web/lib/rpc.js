// Calls to the manager by the Connect protocol, in protobuf's JSON: names are lowerCamelCase, 64-bit
// numbers are strings, bytes are base64, and a field that has its default value is absent.

const PACKAGE = "hydra.v1";
const CALL_TIMEOUT_MS = 60_000;
const ENVELOPE_HEAD_BYTES = 5;
const LAST_ENVELOPE_FLAG = 2;

export class RpcError extends Error {
    /**
     * @param {string} code Connect's name for it, such as "not_found".
     * @param {string} message
     */
    constructor(code, message) {
        super(message);
        this.code = code;
    }
}

export const credentials = {
    csrfToken: "",
    /** Called when the manager no longer accepts the session. */
    onRefused: () => {},
};

/**
 * @param {unknown} error
 * @param {string} code
 */
export function hasCode(error, code) {
    return error instanceof RpcError && error.code === code;
}

/** Whether a stream that this ended is worth opening again. @param {unknown} error */
export function isPassing(error) {
    return ["unavailable", "unauthenticated", "canceled"].some((code) => hasCode(error, code));
}

/**
 * @param {string} method
 * @param {{code?: string, message?: string}} error
 */
function failure(method, { code = "unknown", message = code }) {
    if (code === "unauthenticated" && !method.endsWith("Sessions/Login")) {
        credentials.onRefused();
    }
    return new RpcError(code, message);
}

/**
 * Turns the network's failures into RpcErrors.
 * @template T
 * @param {Promise<T>} step
 * @param {AbortSignal} [signal]
 */
async function overNetwork(step, signal) {
    try {
        return await step;
    } catch {
        throw signal?.aborted
            ? new RpcError("canceled", "the call was cancelled")
            : new RpcError("unavailable", "cannot reach the manager: is it running?");
    }
}

/**
 * @param {string} method
 * @param {Record<string, string>} headers
 * @param {BodyInit} body
 * @param {AbortSignal} [signal]
 */
async function post(method, headers, body, signal) {
    const path = method.includes(".") ? `/${method}` : `/${PACKAGE}.${method}`;
    const sent = fetch(path, {
        method: "POST",
        headers: { ...headers, "hydra-csrf-token": credentials.csrfToken },
        body,
        signal,
    });
    const response = await overNetwork(sent, signal);
    if (!response.ok) {
        const plain = { message: `the manager answered ${response.status} ${response.statusText}` };
        throw failure(method, await response.json().catch(() => plain));
    }
    return response;
}

/**
 * @param {string} method Such as "Computation/GetJob", or the same after a package's name.
 * @param {object | string} request A message, or its JSON.
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(method, request = {}, signal = undefined) {
    const headers = {
        "content-type": "application/json",
        "connect-timeout-ms": String(CALL_TIMEOUT_MS),
    };
    const response = await post(method, headers, toJson(request), signal);
    return overNetwork(response.json(), signal);
}

/** @param {object | string} request */
function toJson(request) {
    return typeof request === "string" ? request : JSON.stringify(request);
}

/** @param {object | string} request */
function toEnvelope(request) {
    const message = new TextEncoder().encode(toJson(request));
    const envelope = new Uint8Array(ENVELOPE_HEAD_BYTES + message.length);
    new DataView(envelope.buffer).setUint32(1, message.length);
    envelope.set(message, ENVELOPE_HEAD_BYTES);
    return envelope;
}

/**
 * @param {ReadableStreamDefaultReader<Uint8Array>} reader
 * @param {AbortSignal} [signal]
 */
function exactReader(reader, signal) {
    /** @type {Uint8Array} */
    let unread = new Uint8Array();
    return async (/** @type {number} */ sizeBytes) => {
        const bytes = new Uint8Array(sizeBytes);
        for (let filled = 0; filled < sizeBytes;) {
            if (unread.length === 0) {
                const { value } = await overNetwork(reader.read(), signal);
                if (!value) {
                    throw new RpcError("unavailable", "the manager's answer was cut short");
                }
                unread = value;
            }
            const part = unread.subarray(0, sizeBytes - filled);
            bytes.set(part, filled);
            filled += part.length;
            unread = unread.subarray(part.length);
        }
        return bytes;
    };
}

/**
 * The replies of a method that streams them. Leaving the loop cancels the call.
 * @param {string} method
 * @param {object | string} request
 * @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<any, void>}
 */
export async function* stream(method, request, signal = undefined) {
    const headers = { "content-type": "application/connect+json" };
    const response = await post(method, headers, toEnvelope(request), signal);
    const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
    const read = exactReader(reader, signal);
    try {
        for (;;) {
            const head = new DataView((await read(ENVELOPE_HEAD_BYTES)).buffer);
            const message = JSON.parse(new TextDecoder().decode(await read(head.getUint32(1))));
            if (head.getUint8(0) & LAST_ENVELOPE_FLAG) {
                if (message.error) {
                    throw failure(method, message.error);
                }
                return;
            }
            yield message;
        }
    } finally {
        reader.cancel().catch(() => {});
    }
}

/**
 * The same, but cancelled when the tab is hidden: a browser has only six connections to the manager.
 * @param {string} method
 * @param {object} request
 * @param {AbortSignal} life
 */
export async function* streamWhileVisible(method, request, life) {
    const hiding = new AbortController();
    const signal = AbortSignal.any([life, hiding.signal]);
    document.addEventListener("visibilitychange", () => hiding.abort(), { signal });
    try {
        yield* stream(method, request, signal);
    } finally {
        hiding.abort();
    }
}

/** For a `requestId` field. Make one for each form, so that sending it again does nothing twice. */
export function newRequestId() {
    return crypto.randomUUID();
}
