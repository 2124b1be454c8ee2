/** Finds the program that starts a bridge: an installed `contemplator`, or else a Python for the bootstrap. */

import { spawnSync } from "node:child_process";
import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";

const BOOTSTRAP = fileURLToPath(new URL("../bootstrap.py", import.meta.url));
const PYTHONS = ["python3", "python3.15", "python3.14", "python3.13", "python3.12", "python3.11", "python"];

/** The command that starts a bridge, or undefined on a machine with neither Python nor uv. */
export function bridgeCommand(): string[] | undefined {
  const installed = onPath("contemplator").find((path) => !isFromBootstrap(path));
  if (installed) return [installed, "bridge"];
  const python = PYTHONS.flatMap(onPath).find((path) => !isAppleStub(path));
  if (python) return [python, "-I", BOOTSTRAP];
  const [uv] = onPath("uv");
  if (!uv) return undefined;
  // Run from the home folder, so that the user's project has no say in which Python it is.
  const options = ["--quiet", "--no-project", "--no-config", "--directory", homedir(), "--python", ">=3.11,<3.15"];
  return [uv, "run", ...options, "python", "-I", BOOTSTRAP];
}

/** The bootstrap links its command into PATH. It must still run first, to notice an update of the package. */
function isFromBootstrap(command: string): boolean {
  const environment = dirname(dirname(realpathSync(command)));
  return basename(environment).startsWith("env-") && basename(dirname(environment)) === "contemplator";
}

/** Without the developer tools, macOS's python3 only opens a dialog that offers them. */
function isAppleStub(python: string): boolean {
  if (process.platform !== "darwin" || python !== "/usr/bin/python3") return false;
  return spawnSync("/usr/bin/xcode-select", ["-p"], { stdio: "ignore" }).status !== 0;
}

function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).filter(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
