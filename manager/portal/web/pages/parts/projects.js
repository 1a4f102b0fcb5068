// Choosing the project that pays for a job.
import { select } from "../../lib/forms.js";
import { call } from "../../lib/rpc.js";

/**
 * Of several projects none is chosen beforehand, since the job is charged to it.
 * @param {AbortSignal} signal
 */
export async function projectChooser(signal) {
    /**
     * @type {[{user: import("../../lib/page.js").User},
     *     {projects?: {name: string, isClosed?: boolean}[]}]}
     */
    const [{ user }, { projects = [] }] = await Promise.all([
        call("Sessions/GetSession", {}, signal),
        call("People/ListProjects", {}, signal),
    ]);
    const names = projects
        .filter(
            ({ name, isClosed }) =>
                !isClosed && (user.isAdministrator || user.projects?.includes(name)),
        )
        .map(({ name }) => name);
    if (user.isAdministrator || names.length === 0) {
        return select([["", "None"], ...names]);
    }
    return select(names.length > 1 ? [["", "Choose one"], ...names] : names, "", {
        required: true,
    });
}
