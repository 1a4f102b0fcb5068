// What this browser remembers. One that is set to refuse storage remembers nothing.

/** @param {string} key */
export function recall(key) {
    try {
        return localStorage.getItem(`hydra-${key}`) ?? "";
    } catch {
        return "";
    }
}

/**
 * @param {string} key
 * @param {string} value
 */
export function remember(key, value) {
    try {
        localStorage.setItem(`hydra-${key}`, value);
    } catch {
        // It then lasts only as long as the page.
    }
}
