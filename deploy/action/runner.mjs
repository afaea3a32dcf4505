// What GitHub's runner gives an action, and how the action starts programs under it.
import { spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const env = process.env;
export const input = (name) => (env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
export const isOn = (name) => input(name).toLowerCase() === "true";
export const script = (name) => path.join(path.dirname(fileURLToPath(import.meta.url)), name);
export const readIfThere = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");

// `console.log` could leave the pipe that the job shares with us in non-blocking mode.
export const print = (line) => fs.writeSync(1, `${line}\n`);
const escaped = (text) => text.replace(/[%\r\n]/g, encodeURIComponent);
export const notice = (text) => print(`::notice title=hostforensics::${escaped(text)}`);
export const warn = (text) => print(`::warning title=hostforensics::${escaped(text)}`);
export const error = (text) => print(`::error title=hostforensics::${escaped(text)}`);
export const setOutput = (name, value) => fs.appendFileSync(env.GITHUB_OUTPUT, `${name}=${value}\n`);
export const saveState = (name, value) => fs.appendFileSync(env.GITHUB_STATE, `${name}=${value}\n`);

/** Ends the step with a message and an exit status. */
export class Refusal extends Error {
  constructor(message, status = 1) {
    super(message);
    this.status = status;
  }
}

// The runner hands these to an action and not to a `run` step, so the job's script gets none.
const declared = fs.readFileSync(script("../../action.yml"), "utf8").matchAll(/^ {2}([\w-]+):$/gm);
const inputs = new Set(Array.from(declared, (match) => `INPUT_${match[1].toUpperCase()}`));
const service = /^ACTIONS_(RUNTIME_(TOKEN|URL)|RESULTS_URL|CACHE_\w+)$/;
const jobEnv = Object.fromEntries(
  Object.entries(env).filter(([name]) => !inputs.has(name) && !service.test(name)),
);

// A time-out or a cancellation signals only this process. It has ten seconds left then.
let stopSignal = null;
let listener = null;
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => {
    stopSignal = signal;
    listener?.kill(signal);
  });
}

/** Runs a program to its end, whatever signals come, and returns its status as a shell would. */
export function run([program, ...words], options = {}, started = () => {}) {
  return new Promise((resolve) => {
    const child = spawn(program, words, { stdio: "inherit", env: jobEnv, ...options });
    child.on("error", () => resolve(127));
    child.on("exit", (status, signal) => resolve(status ?? 128 + os.constants.signals[signal]));
    started(child);
  });
}

/** Like `run`, but passes a stop on to the program, and starts nothing once one has come. */
export async function runUntilStopped(command, options) {
  if (stopSignal) return 128 + os.constants.signals[stopSignal];
  return run(command, options, (child) => (listener = child));
}

/** Runs a program, and appends its output to the job summary. */
export async function runIntoSummary(heading, command) {
  const summary = fs.openSync(env.GITHUB_STEP_SUMMARY, "a");
  fs.writeSync(summary, `\n${heading}`);
  const status = await run(command, { stdio: ["ignore", summary, "inherit"] });
  fs.closeSync(summary);
  return status;
}
