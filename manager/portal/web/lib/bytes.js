// Fields of bytes, which JSON holds as base64.

/** Few enough to be one call's arguments. */
const CHUNK_BYTES = 8192;

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
    let binary = "";
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
        binary += String.fromCharCode(...bytes.subarray(start, start + CHUNK_BYTES));
    }
    return btoa(binary);
}

export function fromBase64(base64 = "") {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) {
        bytes[i] = binary.charCodeAt(i);
    }
    return bytes;
}

/** @param {string} text */
export function encodeText(text) {
    return toBase64(new TextEncoder().encode(text));
}

export function decodeText(base64 = "") {
    return new TextDecoder().decode(fromBase64(base64));
}
