// Images and guests, as several pages show them.
import { call } from "../../lib/rpc.js";
import { badge } from "../../lib/widgets.js";

/**
 * @typedef {object} Image
 * @property {string} name
 * @property {string} architecture
 * @property {string} user
 * @property {boolean} [isShared]
 * @property {string} [sizeBytes]
 * @property {string} [createdMs]
 */

/** @typedef {"KVM" | "EMULATION"} Acceleration */

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Image[]>}
 */
export async function listImages(signal) {
    return (await call("Images/ListImages", {}, signal)).images ?? [];
}

/**
 * The user's own, and the shared ones whose names those leave free.
 * @param {Image[]} images
 * @param {import("../../lib/page.js").User} user
 */
export function usableImages(images, user) {
    const own = new Set(images.filter((each) => each.user === user.name).map(({ name }) => name));
    return images.filter(
        (each) => each.user === user.name || (each.isShared && !own.has(each.name)),
    );
}

/** @param {Acceleration} [acceleration] */
export function accelerationBadge(acceleration) {
    return acceleration && (acceleration === "KVM" ? badge("KVM", "good") : badge("Emulated"));
}
