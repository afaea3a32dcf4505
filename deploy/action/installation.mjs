// The Python that has hostforensics: the user's, or one that the action installs for the job.
import fs from "node:fs";
import path from "node:path";
import { env, input, run, script, warn } from "./runner.mjs";

export const home = path.join(env.RUNNER_TEMP, "hostforensics");
const folder = path.join(home, "env");
const ours = path.join(folder, "bin", "python");
const candidates = ["/usr/bin/python3", "python3", ...[15, 14, 13, 12, 11, 10].map((n) => `python3.${n}`)];
const isUsable = "import ensurepip, sys; sys.exit(sys.version_info < (3, 10))";

// -I keeps the job's PYTHONPATH and current folder out of our imports.
export const hostforensics = (python, ...words) => [python, "-I", "-m", "hostforensics", ...words];

/** Returns a Python that can record, or "" after a warning. The report's libraries follow. */
export async function forRecording() {
  if ((env.RUNNER_OS ?? "Linux") !== "Linux") {
    warn("Only Linux runners are recorded.");
    return "";
  }
  const given = input("python");
  if (given) {
    // An older release would refuse this option, and the job's script would never start.
    const probe = hostforensics(given, "collect", "--read-output", "--help");
    if ((await run(probe, { stdio: "ignore" })) === 0) return given;
    warn(`${given} has no hostforensics, or one older than this action, so the action installs its own.`);
  }
  if (fs.existsSync(path.join(folder, "can-record"))) return ours;
  for (const python of candidates) {
    if ((await run([python, "-I", "-c", isUsable], { stdio: "ignore" })) !== 0) continue;
    if ((await run([python, "-I", script("install.py"), "recorder", folder])) === 0) return ours;
    break;
  }
  warn("It could not be installed, so nothing is recorded. It needs Python 3.10 with venv.");
  return "";
}

/** Waits until a Python from `forRecording` can make reports too. */
export async function forReports(python) {
  if (python === ours) await run([python, "-I", script("install.py"), "reports", folder]);
}
