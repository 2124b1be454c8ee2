/** Keeps a bridge running, and puts a deadline on every wait for it. */

export const DEADLINE_MS = 8000;
const SILENT_MS = 120_000; // a bridge that takes longer than this over one request is replaced
const LONGEST_BACKOFF_MS = 30_000;
const ERROR_CHARACTERS = 300;

export class Bridge {
  #host;
  #handle;
  #child;
  #numbers = 0;
  #waiting = new Map();
  #failures = 0;
  #retryAt = 0;
  /** Why nobody should wait for the bridge just now. */
  #absent;

  /** `handle(method, params)` takes the bridge's own requests and notifications, and `stopped` with a cause. */
  constructor(host, handle) {
    this.#host = host;
    this.#handle = handle;
  }

  /** A request that somebody waits for. It rejects at the deadline, and at once while the bridge is behind. */
  async call(method, params, deadline = DEADLINE_MS) {
    if (this.#absent && this.#child) throw new Error(this.#absent);
    let timer;
    const expiry = new Promise((_, fail) => {
      timer = this.#host.after(deadline, () => fail(new Error((this.#absent ??= "the bridge is slow to answer"))));
    });
    try {
      return await Promise.race([this.request(method, params), expiry]);
    } finally {
      timer.cancel();
    }
  }

  /** A request with no deadline. */
  async request(method, params) {
    if (Date.now() < this.#retryAt) throw new Error(this.#absent);
    const child = (this.#child ??= this.#start());
    const id = ++this.#numbers;
    const answer = new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    const watchdog = this.#host.after(SILENT_MS, () => this.#absent?.startsWith("installing") || this.#close(child));
    this.#send(child, { id, method, params });
    try {
      return await answer;
    } finally {
      watchdog.cancel();
    }
  }

  #start() {
    const child = this.#host.open();
    this.#absent = undefined;
    child
      .then(({ token }) => this.#read(child, token))
      .then(
        (cause) => this.#stopped(cause),
        (error) => this.#stopped(error.message),
      );
    return child;
  }

  /** Returns why the bridge ended. */
  async #read(child, token) {
    let unfinished = "";
    let errors = "";
    for (let piece; !(piece = await this.#host.read(token)).exit;) {
      if (piece.stream === "stderr") {
        errors = (errors + piece.text).slice(-ERROR_CHARACTERS);
        continue;
      }
      const lines = (unfinished + piece.text).split("\n");
      unfinished = lines.pop();
      for (const line of lines) this.#receive(child, JSON.parse(line));
    }
    const last = errors.trim().split("\n").pop();
    return `the bridge stopped${last ? `: ${last}` : ""}`;
  }

  #receive(child, { id, method, params, result, error }) {
    if (method === "installing") {
      this.#absent = "installing its Python environment";
      this.#refuseAll(this.#absent);
    }
    if (method) {
      const answer = (async () => this.#handle(method, params))();
      const reply = (message) => id === undefined || this.#send(child, { id, ...message });
      answer.then(
        (result) => reply({ result }),
        ({ message }) => reply({ error: { code: 1, message } }),
      );
      return;
    }
    this.#absent = undefined;
    this.#failures = 0;
    if (error) this.#waiting.get(id)?.reject(new Error(error.message));
    else this.#waiting.get(id)?.resolve(result);
    this.#waiting.delete(id);
  }

  /** A failure to send shows as the end of the bridge. */
  #send(child, message) {
    const text = `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
    child.then(({ token }) => this.#host.send(token, text)).catch(() => {});
  }

  #close(child) {
    child.then(({ token }) => this.#host.close(token)).catch(() => {});
  }

  #stopped(cause) {
    this.#close(this.#child);
    this.#child = undefined;
    this.#absent = cause;
    this.#retryAt = this.#failures ? Date.now() + Math.min(500 * 2 ** this.#failures, LONGEST_BACKOFF_MS) : 0;
    this.#failures++;
    this.#refuseAll(cause);
    this.#handle("stopped", { text: cause });
  }

  #refuseAll(cause) {
    for (const { reject } of this.#waiting.values()) reject(new Error(cause));
    this.#waiting.clear();
  }
}
