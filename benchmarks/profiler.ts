/** `/profile` starts V8's sampling profiler on Pi's thread, and `/profile FILE` stops it and saves the samples. */

import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";

export default function (pi: any): void {
  const session = new Session();
  session.connect();
  pi.registerCommand("profile", {
    async handler(file: string) {
      if (file) return writeFileSync(file, JSON.stringify((await session.post("Profiler.stop")).profile));
      await session.post("Profiler.enable");
      await session.post("Profiler.setSamplingInterval", { interval: 250 });
      await session.post("Profiler.start");
    },
  });
}
