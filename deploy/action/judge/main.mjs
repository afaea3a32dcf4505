import fs from "node:fs";
import { forRecording, forReports, home } from "../installation.mjs";
import { env, error, runUntilStopped, script } from "../runner.mjs";

fs.mkdirSync(home, { recursive: true });
const python = await forRecording();
if (python) {
  await forReports(python);
  process.exitCode = await runUntilStopped([python, "-I", script("judge/judge.py")], { env });
} else {
  error("Nothing was compared, since hostforensics is not installed.");
  process.exitCode = 2;
}
