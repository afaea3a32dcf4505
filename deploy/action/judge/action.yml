name: hostforensics judge
description: Judge a pull request's memory against its base. On `workflow_run`, comment the result.

inputs:
  token:
    description: The job's token. The comment is found again by its author, so give no other.
    default: ${{ github.token }}
  python:
    description: A Python that has this version of hostforensics. By default it is installed apart.

runs:
  using: node24
  main: main.mjs
