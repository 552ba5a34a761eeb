// Why an attempt ends without a result.

export class Failure extends Error {
  /** @param {string} reason @param {"failed" | "failed_for_now"} outcome */
  constructor(reason, outcome = "failed") {
    super(reason);
    this.outcome = outcome;
  }
}

/**
 * For what is this browser's fault, so another node may do better.
 * @param {string} reason
 */
export const inability = (reason) => new Failure(reason, "failed_for_now");

/** @param {unknown} error */
export function endingOf(error) {
  const { outcome, message } =
    error instanceof Failure ? error : inability(`the browser could not run it: ${error}`);
  /* The coordinator's JSON takes no NUL, nor half of a surrogate pair. */
  const reason = new TextDecoder().decode(new TextEncoder().encode(message.slice(0, 900)));
  return { outcome, reason: reason.split("\0").join(" ") };
}
