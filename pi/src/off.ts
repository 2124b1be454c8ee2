/** What turns contemplator off from outside a session. It is read here too, so that no bridge need start. */

import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";

/** The file `off.json`, which contemplator/engine/switch.py reads for every host. */
interface Switches {
  everywhere: boolean;
  projects: string[];
}

/** Why it is off in this folder, if it is. `ours` is our key of Pi's settings. */
export function whyOff(cwd: string, saved: boolean, ours: object): string | undefined {
  if (isFalse("enabled", ours)) return "by the setting enabled";
  if (!saved && isFalse("store_unsaved_sessions", ours)) return "by the setting store_unsaved_sessions";
  try {
    const { everywhere, projects } = readSwitches();
    if (everywhere) return "everywhere";
    return projects.length && projects.includes(projectRoot(cwd)) ? "for this project" : undefined;
  } catch {
    return `since ${switchesFile()} cannot be read`;
  }
}

export function storeSwitch(scope: "project" | "everywhere", off: boolean, cwd: string): void {
  const switches = readSwitches();
  if (scope === "everywhere") {
    switches.everywhere = off;
  } else {
    const root = projectRoot(cwd);
    switches.projects = switches.projects.filter((folder) => folder !== root);
    if (off) switches.projects.push(root);
  }
  const draft = `${switchesFile()}.${process.pid}`;
  mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${JSON.stringify(switches, null, 2)}\n`);
  renameSync(draft, switchesFile());
}

function readSwitches(): Switches {
  const file = switchesFile();
  try {
    return { everywhere: false, projects: [], ...(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {}) };
  } catch (error) {
    throw new Error(`cannot read ${file}: ${error}`);
  }
}

function switchesFile(): string {
  return join(dirname(configFile()), "off.json");
}

function configFile(): string {
  const usual = process.platform === "darwin" ? "Library/Application Support" : ".config";
  const folder = process.env.XDG_CONFIG_HOME?.trim() || join(homedir(), usual);
  return process.env.CONTEMPLATOR_CONFIG || join(folder, "contemplator", "config.toml");
}

/** A variable beats Pi's settings, and those beat the config file. */
function isFalse(setting: string, ours: object): boolean {
  const bare = (name: string) => name.replace(/[_-]/g, "").toLowerCase();
  const written = [...configLines(), ...Object.entries(ours)].findLast(([name]) => bare(name) === bare(setting));
  const value = process.env[`CONTEMPLATOR_${setting.toUpperCase()}`] || written?.[1];
  return /^(false|off|no|0|f|n)$/i.test(String(value));
}

/** The config file's plain `name = value` lines. Whatever this misses, the bridge finds before it stores anything. */
function configLines(): [string, unknown][] {
  try {
    const [beforeTables] = readFileSync(configFile(), "utf8").split(/^\s*\[/m);
    return [...beforeTables!.matchAll(/^\s*([\w-]+)\s*=\s*["']?(\w+)/gm)].map(([, name, value]) => [name!, value]);
  } catch {
    return [];
  }
}

/** The top of the folder's repository, which all its worktrees share, or else the folder itself. */
function projectRoot(cwd: string): string {
  const start = realpathSync(cwd);
  let root = start;
  while (!existsSync(join(root, ".git"))) {
    if (root === dirname(root)) return start;
    root = dirname(root);
  }
  if (statSync(join(root, ".git")).isDirectory()) return root;
  const own = resolve(root, readFileSync(join(root, ".git"), "utf8").replace("gitdir:", "").trim());
  if (!existsSync(join(own, "commondir"))) return root; // a submodule
  const shared = realpathSync(resolve(own, readFileSync(join(own, "commondir"), "utf8").trim()));
  return basename(shared) === ".git" ? dirname(shared) : shared;
}
