// The action's main and post steps. Inputs are passed on as arguments, and never read as shell code.
// Only wrong usage, the command, a gate, a budget and a comparison may fail; all else warns. A check
// that was asked for and could not be made fails too.
import fs from "node:fs";
import path from "node:path";
import { randomName, upload } from "./artifacts.mjs";
import { bundleIn, lastingFolder, pickUp } from "./dead_jobs.mjs";
import { forRecording, forReports, home, hostforensics } from "./installation.mjs";
import { Refusal, env, error, input, isOn, print, readIfThere, run } from "./runner.mjs";
import { runIntoSummary, runUntilStopped, saveState, setOutput, warn } from "./runner.mjs";

const mode = input("mode");
const job = `${env.GITHUB_REPOSITORY ?? ""}/${env.GITHUB_JOB ?? ""}`;
const whose = ["--job", job, "--job-dir", input("job-dir") || env.GITHUB_WORKSPACE];
const bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail"];
const needRun = ["fail-above", "stop-below"];
const switches = ["private", "precheck", "reap", "tests", "allow-missing-baseline"];
const hasChecks = isOn("reap") || input("baseline") !== "";

/** One recording. Its progress is on the disk, so that a later step can go on from any point. */
class Recording {
  constructor(folder) {
    this.file = (name) => path.join(folder, name);
    this.folder = folder;
    this.state = JSON.parse(readIfThere(this.file("progress.json")) || "{}");
  }

  note(changes) {
    fs.mkdirSync(this.folder, { recursive: true });
    fs.writeFileSync(this.file("progress.json"), JSON.stringify(Object.assign(this.state, changes)));
  }
}

function checkInputs() {
  if (!(input("run") ? [""] : ["start", "finish"]).includes(mode)) {
    throw new Refusal("Give either run, or mode: start, or mode: finish.", 2);
  }
  if (!["always", "failure", "never"].includes(input("upload"))) {
    throw new Refusal("upload must be always, failure or never.", 2);
  }
  // Taken for false, a `yes` would skip a gate, or publish names.
  for (const name of switches.filter((each) => !/^(true|false|)$/i.test(input(each)))) {
    throw new Refusal(`${name} must be true or false.`, 2);
  }
  for (const name of mode ? needRun.filter(input) : []) throw new Refusal(`${name} needs run.`, 2);
}

async function precheck(python, recording) {
  if (!python) throw new Refusal("precheck was asked for, but hostforensics is not installed.");
  await forReports(python); // Our own install would keep the host from being quiet.
  const more = input("precheck-options").split(/\s+/).filter(Boolean);
  const state = ["--state", recording.file("state.json")];
  if ((await runUntilStopped(hostforensics(python, "precheck", ...whose, ...state, ...more))) !== 0) {
    throw new Refusal("precheck refused this runner. The log above says why.");
  }
}

function collect(python, recording) {
  recording.note({ lasting: lastingFolder(), isPublished: false });
  const state = recording.file("state.json");
  return hostforensics(
    python,
    "collect",
    "--force",
    `--output=${bundleIn(recording.state.lasting || recording.folder)}`,
    ...["label", "job-cgroup", "tests-log", ...needRun].filter(input).map((each) => `--${each}=${input(each)}`),
    ...(isOn("private") ? ["--private"] : []),
    ...(isOn("tests") && !mode ? ["--tests"] : []),
    ...(fs.existsSync(state) ? ["--host-state", state] : []),
  );
}

/** Starts the recorder, or runs the script under it. Returns the script's status. */
async function record(python, recording) {
  const cwd = path.resolve(env.GITHUB_WORKSPACE, input("working-directory"));
  if (!fs.existsSync(cwd)) throw new Refusal(`working-directory ${cwd} does not exist.`, 2);
  if (mode === "start") {
    if (python && (await run([...collect(python, recording), "--detach"], { cwd })) !== 0) {
      warn("The recorder did not start.");
    }
    return 0;
  }
  // From a file, so that the script, which may hold secrets, is no argument that gets recorded.
  const file = recording.file("run.sh");
  fs.writeFileSync(file, `${env.INPUT_RUN}\n`);
  if (!python && input("stop-below")) warn("Nothing is recorded, so stop-below does not watch the job.");
  const wrapper = python ? [...collect(python, recording), "--read-output", "--job", job, "--"] : [];
  const status = await runUntilStopped([...wrapper, ...bash, file], { cwd });
  if (status !== 0) error(`Process completed with exit code ${status}.`);
  return status;
}

async function compare(python, bundle) {
  const named = input("baseline").split("\n").map((each) => each.trim()).filter(Boolean);
  const baselines = named.filter((each) => fs.existsSync(each));
  const absent = `The baseline ${named.filter((each) => !baselines.includes(each)).join(", ")} does not exist`;
  if (baselines.length === 0 && !isOn("allow-missing-baseline")) {
    error(
      `${absent}, so nothing was compared. Keep this step's report as the baseline, or set` +
        " allow-missing-baseline: true for a run that is to make the first one.",
    );
    return 1;
  }
  if (baselines.length < named.length) warn(`${absent}${baselines.length ? "" : ", so nothing was compared"}.`);
  if (baselines.length === 0) return 0;
  const command = hostforensics(python, "compare", "--format", "md", "--", ...baselines, bundle);
  const status = await runIntoSummary("", command);
  if (status === 1) error("Memory regressed. The job summary says where.");
  else if (status !== 0) error("The run could not be compared with its baseline. The line above says why.");
  return status;
}

/** Seals the bundle, writes the verdict, and runs the checks. Returns 1 if one of them fails. */
async function publish(python, recording, hasFailed) {
  const recorded = bundleIn(recording.state.lasting || recording.folder);
  const [bundle, report] = [bundleIn(recording.folder), recording.file("report.json")];
  let status = 0;
  await forReports(python);
  // If the job removed the spool, `finish` still finds the recording.
  if (!fs.existsSync(recorded) || fs.existsSync(`${recorded}.partial`)) {
    await run(hostforensics(python, "finish", recorded));
  }
  const isSealed = fs.existsSync(recorded);
  if (isSealed) {
    fs.mkdirSync(recording.folder, { recursive: true }); // The job may have emptied RUNNER_TEMP.
    fs.copyFileSync(recorded, bundle);
    setOutput("bundle", bundle);
    print(`hostforensics: the bundle is now at ${bundle}`);
  }
  const isLast = mode !== "start";
  if (isLast && isOn("reap") && (await run(hostforensics(python, "reap", ...whose))) !== 0) status = 1;
  const render = [python, "-I", "-m", "hostforensics.render.github", bundle];
  if (!isSealed) warn("Nothing was recorded.");
  else if ((await run([...render, env.GITHUB_STEP_SUMMARY, report])) === 0) setOutput("report", report);
  else warn("The verdict could not be written. The bundle is valid without it.");
  if (isLast && input("baseline") && (await compare(python, bundle)) !== 0) status = 1;
  const hasPassed = !hasFailed && status === 0 && input("job-status") === "success";
  const isWanted = input("upload") === "always" || (input("upload") === "failure" && !hasPassed);
  const artifact = input("name") || randomName(env.GITHUB_JOB);
  recording.note({ isPublished: true, artifact: isLast && isSealed && isWanted ? artifact : "" });
  return status;
}

/** Does what is still to be done for a recording. The post step tries a failed upload once more. */
async function complete(recording, hasFailed) {
  const { python, isPublished } = recording.state;
  const status = isPublished ? 0 : await publish(python, recording, hasFailed);
  const { artifact, lasting } = recording.state;
  if (artifact && (await upload(python, artifact, bundleIn(recording.folder)))) {
    recording.note({ artifact: "" });
  }
  if (lasting) fs.rmSync(lasting, { recursive: true, force: true });
  recording.note({ lasting: "" });
  return status;
}

export async function main() {
  checkInputs();
  fs.mkdirSync(home, { recursive: true });
  const recording = new Recording(mode ? path.join(home, "job") : fs.mkdtempSync(`${home}/step-`));
  const python = await forRecording();
  recording.note({ python, isPublished: false });
  if (python) await pickUp(python);
  let status = 0;
  if (mode !== "finish" && isOn("precheck")) await precheck(python, recording);
  if (python) saveState("folder", recording.folder);
  if (mode !== "finish") status = await record(python, recording);
  if (mode === "start") return status;
  if (!python && (hasChecks || input("fail-above"))) {
    const cause = "reap, baseline or fail-above was asked for, but hostforensics is not installed.";
    throw new Refusal(`${cause} Name a Python that has it in the input python.`, status || 1);
  }
  const checked = python ? await complete(recording, status !== 0).catch(onlyWarn) : 0;
  return status || checked;
}

/** The runner kills a main step ten seconds after its time-out, and `finish` may never run. */
export async function post() {
  if (env.STATE_folder) await complete(new Recording(env.STATE_folder), true).catch(onlyWarn);
}

/** A full disk, say, fails the step only if it keeps a check from being made. */
function onlyWarn(problem) {
  warn(`The recording could not be published: ${problem.message}`);
  return hasChecks ? 1 : 0;
}
