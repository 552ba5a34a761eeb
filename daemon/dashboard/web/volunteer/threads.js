// The Web Workers in which modules run. A module reaches nothing of its thread but the WASI calls
// that are made for it alone, so a thread whose job has ended by itself serves the next.

const SCRIPT = "dashboard/volunteer/runner.js";

const trustedTypes = Reflect.get(self, "trustedTypes");
const script = trustedTypes ?
  trustedTypes.createPolicy("runner", { createScriptURL: () => SCRIPT }).createScriptURL("") :
  SCRIPT;

/** @type {Worker[]} */
const idle = [];

export function closeThreads() {
  for (const thread of idle.splice(0)) thread.terminate();
}

/**
 * @param {import("./task.js").Task} task
 * @param {AbortSignal} signal ends the thread
 * @param {(news: import("./log.js").News) => void} onNews
 * @returns {Promise<import("./runner.js").Ending>}
 */
export function runInThread(task, signal, onNews) {
  const thread = idle.pop() || new Worker(script, { type: "module" });
  return new Promise((resolve, reject) => {
    const end = () => {
      thread.terminate();
      reject(new Error("its thread has ended"));
    };
    signal.addEventListener("abort", end);
    thread.onerror = thread.onmessageerror = end;
    thread.onmessage = ({ data }) => {
      if (!data.outcome) return onNews(data);
      signal.removeEventListener("abort", end);
      idle.push(thread);
      resolve(data);
    };
    thread.postMessage(task);
  });
}
