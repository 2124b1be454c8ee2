/** The bridge process, and JSON-RPC with it. Nothing here can throw from a callback or keep Pi alive. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { messageOf } from "./host.ts";

export const FAILED = 1;
export const REINITIALIZE = 2;

export type Handler = (method: string, params: any) => unknown;

export class BridgeError extends Error {
  readonly code: number;

  constructor(message: string, code = 0) {
    super(message);
    this.code = code;
  }
}

export class Bridge {
  alive = true;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly waiting = new Map<number, { resolve(result: any): void; reject(error: Error): void }>();
  private readonly handle: Handler;
  private lastId = 0;
  private partial = "";
  private lastWords = "";

  constructor([program, ...args]: string[], handle: Handler) {
    this.handle = handle;
    // The project's own Python settings must not shadow our imports.
    const { PYTHONPATH: _path, PYTHONHOME: _home, ...env } = process.env;
    // Detached, so that Ctrl+C in the terminal leaves it time for the last pass. It exits when its input ends.
    this.child = spawn(program!, args, { env, detached: true });
    try {
      this.listen();
    } catch (error) {
      this.child.kill("SIGKILL");
      throw error;
    }
  }

  private listen(): void {
    this.child.on("error", (error) => this.ended(error.message));
    this.child.on("close", (code, signal) => this.ended(this.lastWords || `it ended with ${signal ?? `code ${code}`}`));
    this.child.unref();
    for (const stream of [this.child.stdin, this.child.stdout, this.child.stderr]) {
      stream.on("error", () => {}); // "close" reports it
      (stream as Partial<Socket>).unref?.(); // Bun's stdin has none, and needs none
    }
    this.child.stdout.setEncoding("utf8").on("data", (text: string) => this.read(text));
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.lastWords = text
        .trim()
        .split("\n")
        .at(-1)!
        .replace(/\p{Cc}/gu, " ")
        .slice(0, 300);
    });
  }

  request(method: string, params: object): Promise<any> {
    return new Promise((resolve, reject) => {
      if (!this.alive) return reject(new BridgeError("the bridge has stopped"));
      this.send({ id: ++this.lastId, method, params });
      this.waiting.set(this.lastId, { resolve, reject });
    });
  }

  end(): void {
    this.child.stdin.end();
    this.ended("it was stopped");
  }

  kill(): void {
    this.child.kill("SIGKILL"); // it holds nothing that is not in the log or in Pi's file
    this.ended("it was stopped");
  }

  private ended(cause: string): void {
    this.alive = false;
    for (const { reject } of this.waiting.values()) reject(new BridgeError(`the bridge stopped: ${cause}`));
    this.waiting.clear();
  }

  private send(message: object): void {
    if (this.alive) this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  private read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.partial + lines[0];
    this.partial = lines.pop()!;
    for (const line of lines) this.receive(line).catch(() => {}); // a line that is no message
  }

  private async receive(line: string): Promise<void> {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!this.alive) return;
    if (method === undefined) {
      const waiter = this.waiting.get(id);
      this.waiting.delete(id);
      return error ? waiter?.reject(new BridgeError(error.message, error.code)) : waiter?.resolve(result);
    }
    try {
      const answer = await this.handle(method, params);
      if (id !== undefined) this.send({ id, result: answer });
    } catch (failure) {
      if (id !== undefined) this.send({ id, error: { code: FAILED, message: messageOf(failure) } });
    }
  }
}
