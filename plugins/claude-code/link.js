/** Tells the bridge where the session is with each request, and keeps what the bridge says back. */

import { Bridge } from "./bridge.js";
import { complete, describeModel } from "./relay.js";

export class Link {
  /** The uuid of the main conversation's latest row. */
  through = "";
  /** Set when the user rewinds or switches. What the bridge has said is then about another branch. */
  hasMoved = false;
  /** True between turns, when no reply is being written. */
  isSettled = true;
  #moves = 0;
  #host;
  #interactive;
  #bridge;
  #update;
  #sent = new Set();
  #told = new Set();
  #syncing = false;
  #wanted = false;

  constructor(host, interactive) {
    this.#host = host;
    this.#interactive = interactive;
    this.#bridge = new Bridge(host, (method, params) => this.#handle(method, params));
  }

  get isWorking() {
    return Boolean(this.#update);
  }

  get hasRules() {
    return Boolean(this.#update?.hasRules);
  }

  /** Rejects at the deadline, or with the bridge's own refusal. */
  async call(method, params, deadline) {
    return this.#heard(await this.#bridge.call(method, { ...(await this.#place()), ...params }, deadline));
  }

  /** Like `call`, but a failure is a warning and an empty answer. */
  attempt(method, params, deadline) {
    return this.call(method, params, deadline).catch((error) => this.#failed(error));
  }

  /** Have the bridge read what is new. Nobody need wait, and one that is behind is not sent a pile of these. */
  async sync() {
    this.#wanted = true;
    if (this.#syncing) return;
    this.#syncing = true;
    while (this.#wanted) {
      this.#wanted = false;
      await this.whenReady("sync");
    }
    this.#syncing = false;
  }

  /** A request with no deadline, whose failure is a warning. */
  async whenReady(method, params = {}) {
    try {
      return this.#heard(await this.#bridge.request(method, { ...(await this.#place()), ...params }));
    } catch (error) {
      return this.#failed(error);
    }
  }

  /** The probes that have not been sent. They count as sent from here on. Call it as a request is about to go. */
  takeProbes() {
    if (this.hasMoved) {
      this.hasMoved = false;
      this.#moves++;
      this.#sent.clear();
    }
    const fresh =
      this.#update?.moves === this.#moves ? this.#update.probes.filter(({ id }) => !this.#sent.has(id)) : [];
    for (const { id } of fresh) this.#sent.add(id);
    return fresh;
  }

  async #place() {
    const { through, isSettled } = this;
    const place = await this.#host.place();
    return {
      ...place,
      through,
      isSettled,
      speaks: Boolean(through),
      moves: this.#moves,
      interactive: this.#interactive,
    };
  }

  #heard(answer) {
    if (answer.isOff) {
      this.#update = undefined;
      this.#host.status("◆ off");
    }
    return answer;
  }

  #failed({ message }) {
    const isExpected = message.startsWith("installing") || message.endsWith("aborted"); // at Claude Code's exit
    if (!isExpected) {
      this.#warn(`${message}. Claude Code carries on with its own compaction, and memory catches up later.`);
      this.#host.status("◆ offline");
    }
    return {};
  }

  #warn(text) {
    if (!this.#told.has(text)) this.#host.log(text);
    this.#told.add(text);
  }

  #handle(method, params) {
    if (method === "describeModel") return describeModel(this.#host, params);
    if (method === "complete") return complete(this.#host, params);
    if (method === "update") {
      this.#update = params;
      this.#host.status(params.footer);
      if (params.notice) this.#host.log(inOurWords(params.notice));
      if (params.trouble) this.#warn(params.trouble.text);
    } else if (method === "stopped") {
      this.#update &&= { ...this.#update, probes: [] };
      this.#failed({ message: params.text });
    } else if (method === "installing") {
      if (params.text.startsWith("installing, step")) this.#host.status(`◆ ${params.text}`);
      else this.#warn(params.text);
    } else {
      this.#warn(params.text);
    }
  }
}

/** The bridge's own sentences name Pi's commands and settings. */
export function inOurWords(text) {
  return text
    .replace(/set "observational-memory".*? or try one with/, "set `model` in the config file, or try one with")
    .replace("model PROVIDER/ID", "model pi:anthropic/ID")
    .replace("when Pi asks", "when Claude Code asks")
    .replace(/\/om:|(?<!\S)\/(?=remember |memory |dream\b)/g, "/om ");
}
