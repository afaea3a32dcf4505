name: hostforensics
description: Record the runner's memory, and say who was killed and who held the memory.
branding:
  icon: activity
  color: purple

inputs:
  run:
    description: The bash script to run and record.
  mode:
    description: In place of `run`, to cover a whole job. `start` first, and `finish` under `always()`.
  working-directory:
    description: Where `run` runs.
    default: .
  label:
    description: The runner's name in reports.
  name:
    description: The artifact's name. By default it has the job's name and a random ending.
  upload:
    description: When to upload the bundle. `always`, `failure` or `never`.
    default: always
  private:
    description: With `true`, give pseudonyms to processes, containers, pods, mounts and tests.
    default: "false"
  job-cgroup:
    description: A glob of the cgroups that count as the job, for work in a container.
  precheck:
    description: With `true`, first stop leaks, check the GPUs and wait for a quiet host, or fail.
    default: "false"
  precheck-options:
    description: Further options of `hostforensics precheck`, separated by spaces.
  reap:
    description: With `true`, stop what the job leaves behind, or fail.
    default: "false"
  job-dir:
    description: The glob by which `precheck` and `reap` know the job. By default the workspace.
  tests:
    description: With `true`, measure each test in the output of `run`.
    default: "false"
  tests-log:
    description: Measure each test in this log.
  baseline:
    description: Bundles or JSON reports to compare with, one a line. A regression fails the step, and so do runs that cannot be compared.
  allow-missing-baseline:
    description: With `true`, only warn if no baseline exists, as in the run that makes the first.
    default: "false"
  fail-above:
    description: A size such as `2G`. If `run` succeeds but peaks above it or cannot be measured, the step fails.
  stop-below:
    description: A size such as `500M`, or `10%` of RAM. With less left, `run` is ended, so that the runner lives.
  job-status:
    description: Leave this as it is. It tells `upload` whether an earlier step has failed.
    default: ${{ job.status }}
  python:
    description: A Python that has hostforensics already. By default it is installed apart.

outputs:
  bundle:
    description: The path of the sealed bundle.
  report:
    description: The path of its JSON report, which can serve as a baseline.

runs:
  using: node24
  main: deploy/action/main.mjs
  # A step that times out is killed, and only a post step can still upload its bundle.
  post: deploy/action/post.mjs
