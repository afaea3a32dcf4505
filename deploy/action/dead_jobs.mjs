// The runner empties RUNNER_TEMP between jobs, so a recording is kept outside it until it has been
// published. What a job finds there was left by one that the runner went down with.
import { createHash, randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { randomName, upload } from "./artifacts.mjs";
import { forReports, home, hostforensics } from "./installation.mjs";
import { env, input, notice, readIfThere, run, runIntoSummary, warn } from "./runner.mjs";

const KEPT_DAYS = 14;
// The tool cache is the one lasting folder that a job in a container has too.
const cache = env.RUNNER_TOOL_CACHE || path.join(os.homedir(), ".cache");
const root = path.join(cache, `hostforensics-unpublished-${process.getuid?.()}`);
const digest = (...parts) => createHash("sha256").update(JSON.stringify(parts)).digest("hex");
// A name can pass to another repository, and an id cannot.
const repository = digest(env.GITHUB_SERVER_URL, env.GITHUB_REPOSITORY, env.GITHUB_REPOSITORY_ID);
const runner = digest(env.RUNNER_NAME, env.RUNNER_TEMP);
const isUnlocked =
  "import os, sys; from hostforensics.bundle import locks;" +
  " sys.exit(locks.is_owned(os.open(sys.argv[1], os.O_RDONLY)))";

export const bundleIn = (folder) => path.join(folder, "hostforensics.zip");

/** The jobs of a matrix have the same variables, so each job also draws a token. */
function thisJob() {
  const file = path.join(home, "job-token");
  if (!fs.existsSync(file)) fs.writeFileSync(file, randomUUID());
  return digest(readIfThere(file), env.GITHUB_RUN_ID, env.GITHUB_RUN_ATTEMPT);
}

/** Returns a new folder that outlasts the job, or "" if the runner has no place for one. */
export function lastingFolder() {
  const owner = {
    repository,
    runner,
    job: thisJob(),
    home,
    name: env.GITHUB_JOB,
    run: env.GITHUB_RUN_ID,
    // With two steps, it is `finish` that may forbid it, and a dead job never got there.
    mayUpload: input("upload") !== "never" && input("mode") !== "start",
  };
  try {
    fs.mkdirSync(root, { recursive: true, mode: 0o700 });
    const folder = fs.mkdtempSync(path.join(root, "job-"));
    // A power cut must not leave a spool that belongs to nobody.
    fs.writeFileSync(path.join(folder, "owner.json"), JSON.stringify(owner), { flush: true });
    return folder;
  } catch (problem) {
    warn(`If the runner goes down, the next job will not find this recording: ${problem.message}`);
    return "";
  }
}

/** A runner has one job at a time, but several runners may share the tool cache. */
async function isDead(python, folder, owner) {
  if (owner.job === thisJob()) return false;
  if (owner.runner === runner) return true;
  const spool = `${bundleIn(folder)}.partial`;
  if (!fs.existsSync(spool)) return !fs.existsSync(owner.home);
  return (await run([python, "-I", "-c", isUnlocked, spool], { stdio: "ignore" })) === 0;
}

async function pickUpOne(python, folder) {
  const bundle = bundleIn(folder);
  const remove = () => fs.rmSync(folder, { recursive: true, force: true });
  const owner = JSON.parse(readIfThere(path.join(folder, "owner.json")) || "null");
  const isOver = owner && (await isDead(python, folder, owner));
  const isUnsealed = fs.existsSync(`${bundle}.partial`);
  const isOld = Date.now() - fs.statSync(folder).mtimeMs > KEPT_DAYS * 86400e3;
  if (isOld && (isOver || !isUnsealed || !owner)) return remove();
  if (!isOver) return;
  if (!isUnsealed && !fs.existsSync(bundle)) return remove();
  if (owner.repository !== repository) {
    if (!isUnsealed) return;
    await forReports(python);
    if ((await run(hostforensics(python, "finish", bundle), { stdio: "ignore" })) !== 0) return;
    return notice(
      "A job of another repository ended without its last steps on this runner. Its recording is" +
        " now sealed, and is kept for that repository's next job.",
    );
  }
  const told = path.join(folder, "told");
  if (!fs.existsSync(told)) {
    const which = `The job ${owner.name} of run ${owner.run ?? "unknown"}`;
    warn(`${which} ended without its last steps, as when the runner goes down. Its verdict follows.`);
    await forReports(python);
    if ((await run(hostforensics(python, "finish", bundle))) !== 0) return;
    const heading = "## An earlier job on this runner ended without its last steps\n\n";
    await runIntoSummary(heading, hostforensics(python, "report", "--format", "md", bundle));
    fs.writeFileSync(told, "");
  }
  // With two steps, it is `finish` that says whether anything may be uploaded.
  if (input("mode") === "start") return;
  if (!owner.mayUpload || input("upload") === "never") return;
  if (await upload(python, randomName(`${owner.name}-interrupted`), bundle)) remove();
}

/** Seals what dead jobs left. Only the same repository is told whose it was, or what it shows. */
export async function pickUp(python) {
  for (const name of fs.existsSync(root) ? fs.readdirSync(root) : []) {
    // Another runner may be picking the same one up, and none of it may fail this job.
    await pickUpOne(python, path.join(root, name)).catch(() => {});
  }
}
