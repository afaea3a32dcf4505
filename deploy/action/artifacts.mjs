// Uploading a bundle. A failure only warns.
import { randomInt } from "node:crypto";
import { env, run, script, warn } from "./runner.mjs";

export const randomName = (job) => `hostforensics-${job ?? "job"}-${randomInt(1e9)}`;

/** Says whether the bundle is now an artifact. This is the only program that gets the job's token. */
export async function upload(python, name, bundle) {
  const status = await run([python, "-I", script("upload.py"), name, bundle], { env });
  if (status !== 0) warn("The bundle could not be uploaded.");
  return status === 0;
}
