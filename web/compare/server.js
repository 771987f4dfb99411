// The panel's calls to the pack's routes.
import { api } from "../../../scripts/api.js";

const ROUTES = "/fbg/compare";

/** With `content` it is a POST. A refusal is thrown with its text, and with any `choices` of a prompt node. */
export async function request(path, content) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) };
  const answer = await api.fetchApi(ROUTES + path, content && post).catch(() => {
    throw new Error("ComfyUI does not answer. What was finished is kept.");
  });
  if (answer.ok) return answer;
  const { error, choices } = await answer.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `ComfyUI answered with HTTP ${answer.status}. Restart it, and see its log.`), { choices });
}

export const ask = async (path, content) => (await request(path, content)).json();
export const addressOf = (id, file) => api.apiURL(`${ROUTES}/${id}/${file}`);
