import { Refusal, error } from "./runner.mjs";
import { main } from "./steps.mjs";

process.exitCode = await main().catch((problem) => {
  if (!(problem instanceof Refusal)) throw problem;
  error(problem.message);
  return problem.status;
});
