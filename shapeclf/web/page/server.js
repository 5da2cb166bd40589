// Calls to the server, and the last state that it gave.

import { tell } from "./dom.js";

export const server = { state: null };
export const UNREACHABLE = "The server does not answer. Run shapeclf review again to carry on.";

export async function call(action, given = {}) {
  const request = { method: "POST", body: JSON.stringify(given) };
  const response = await fetch(`api/${action}?token=${server.state?.token}`, request).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const answer = await response.json().catch(() => ({ error: "That failed. See the terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let last = Promise.resolve();

/** Do one thing at a time, so that keys typed ahead act on what the earlier ones left. */
export function inTurn(job) {
  return (last = last.then(job).catch((error) => tell(error.message, true)));
}

export function pictureOf(shape, kind) {
  const { token, outlines } = server.state;
  return `shape/${token}/${shape.id}/${kind}?${outlines}-${encodeURIComponent(shape.mask)}`;
}
