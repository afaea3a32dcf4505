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
    description: Bundles or JSON reports to compare with, one a line. A regression fails the step.
  fail-above:
    description: A size such as `2G`. If `run` succeeds but peaks above it, the step fails.
  python:
    description: A Python that has hostforensics already. By default it is installed apart.

outputs:
  bundle:
    description: The path of the sealed bundle.
    value: ${{ steps.publish.outputs.bundle }}
  report:
    description: The path of its JSON report, which can serve as a baseline.
    value: ${{ steps.publish.outputs.report }}

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      env:
        HFACTION_HAS_RUN: ${{ inputs.run != '' }}
        HFACTION_MODE: ${{ inputs.mode }}
        HFACTION_UPLOAD: ${{ inputs.upload }}
        HFACTION_FAIL_ABOVE: ${{ inputs.fail-above }}
        HFACTION_PYTHON: ${{ inputs.python }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action.sh" prepare

    - id: precheck
      if: inputs.precheck == 'true' && inputs.mode != 'finish'
      shell: bash
      env:
        HFACTION_PYTHON: ${{ steps.prepare.outputs.python }}
        HFACTION_FOLDER: ${{ steps.prepare.outputs.folder }}
        HFACTION_JOB_DIR: ${{ inputs.job-dir }}
        HFACTION_OPTIONS: ${{ inputs.precheck-options }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action.sh" precheck

    - id: record
      if: inputs.mode != 'finish'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        HFACTION_PYTHON: ${{ steps.prepare.outputs.python }}
        HFACTION_FOLDER: ${{ steps.prepare.outputs.folder }}
        HFACTION_RUN: ${{ inputs.run }}
        HFACTION_LABEL: ${{ inputs.label }}
        HFACTION_PRIVATE: ${{ inputs.private }}
        HFACTION_JOB_CGROUP: ${{ inputs.job-cgroup }}
        HFACTION_TESTS: ${{ inputs.tests }}
        HFACTION_TESTS_LOG: ${{ inputs.tests-log }}
        HFACTION_FAIL_ABOVE: ${{ inputs.fail-above }}
      # With exec, a cancellation's signals reach the recorder, which passes them on.
      run: exec bash "$GITHUB_ACTION_PATH/deploy/action.sh" record

    - id: publish
      if: always() && steps.prepare.outcome == 'success' && inputs.mode != 'start'
      shell: bash
      env:
        HFACTION_PYTHON: ${{ steps.prepare.outputs.python }}
        HFACTION_FOLDER: ${{ steps.prepare.outputs.folder }}
        HFACTION_NAME: ${{ inputs.name }}
        HFACTION_REAP: ${{ inputs.reap }}
        HFACTION_JOB_DIR: ${{ inputs.job-dir }}
        HFACTION_BASELINE: ${{ inputs.baseline }}
        HFACTION_UPLOAD: ${{ inputs.upload }}
        HFACTION_JOB_STATUS: ${{ job.status }}
        HFACTION_OUTCOME: ${{ steps.record.outcome }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action.sh" publish

    - id: upload
      if: always() && steps.publish.outputs.artifact != ''
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.publish.outputs.artifact }}
        path: ${{ steps.publish.outputs.bundle }}
        compression-level: 0
