/** The commands and flags of the observational-memory extension, as other names for ours. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Its options in their positional order: keyword, flag, and our setting. */
const OPTIONS = [
  { word: "enabled", flag: "obs-auto-compact", setting: "auto_compact", takes: /^(on|off|true|false)$/ },
  { word: "mode", flag: "obs-mode", setting: "observer_mode", takes: /^(buffered|blocking)$/ },
  { word: "observer", flag: "obs-observer-threshold", setting: "compact_after_tokens", takes: /^\d/ },
  { word: "reflector", flag: "obs-reflector-threshold", setting: "old_memory_pool_target_tokens", takes: /^\d/ },
  { word: "retain", flag: "obs-retain-raw-tail", setting: "retain_tokens", takes: /^\d/ },
];

export interface Alias {
  command: string;
  /** Our words for theirs. */
  words?(text: string): string;
  /** The part of our answer that they would show. */
  shown?(answer: string, text: string): string;
  thenCompact?: boolean;
}

export const ALIASES: Record<string, Alias> = {
  "obs-memory-status": { command: "status", words: () => "" },
  "obs-auto-compact": { command: "settings", words: settingWords, shown: optionLines },
  "obs-mode": { command: "settings", words: (text) => text && `observer_mode ${text}`, shown: optionLines },
  "obs-view": { command: "view", words: () => "", shown: viewLines },
  "obs-reflect": { command: "reflect", thenCompact: true },
};

/** Returns a function that gives the flags' values as settings, once Pi has parsed them. */
export function registerFlags(pi: ExtensionAPI): () => object {
  for (const { flag, setting } of OPTIONS) pi.registerFlag(flag, { type: "string", description: `Sets ${setting}` });
  return () => Object.fromEntries(OPTIONS.map(({ flag, setting }) => [setting, pi.getFlag(flag)]));
}

function settingWords(text: string): string {
  const unused = new Set(OPTIONS);
  const pairs = text
    .split(/\s+/)
    .filter(Boolean)
    .map((word) => {
      const [name, value] = word.includes("=") ? word.split("=") : [undefined, word];
      const option = [...unused].find((option) => (name ? option.word === name : option.takes.test(word)));
      if (!option) throw new Error(`cannot read "${word}": write [on|off] [mode] [observer] [reflector] [retain]`);
      unused.delete(option);
      return `${option.setting} ${value}`;
    });
  return pairs.join(" ");
}

function optionLines(answer: string): string {
  return answer
    .split("\n")
    .filter((line) => OPTIONS.some(({ setting }) => line.startsWith(`${setting}:`)))
    .join("\n");
}

/** `obs` keeps the memory lines alone, `raw` keeps the file lists too, and a number limits the lines. */
function viewLines(answer: string, text: string): string {
  const words = text.split(/\s+/);
  const body = words.includes("raw") ? answer : answer.replace(/\n<(read|modified)-files>\n[\s\S]*$/, "");
  const observations = body
    .split(/\n## (?:Open threads|Likely next action)\n/)[0]!
    .split("\n")
    .filter((line) => line.startsWith("["));
  const lines = words.includes("obs") ? observations : body.trimEnd().split("\n");
  const most = Number(words.find((word) => /^\d+$/.test(word))) || lines.length;
  return [...lines.slice(0, most), ...(lines.length > most ? [`(${lines.length - most} more lines)`] : [])].join("\n");
}
