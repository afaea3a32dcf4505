# Copy this to .github/ISSUE_TEMPLATE/out-of-memory.yml, and put in where hostforensics is found.
name: Killed, or out of memory
description: A job died with exit status 137, memory vanished, or a GPU was full.
body:
  - type: markdown
    attributes:
      value: |
        Please record the failure with hostforensics, as root if you can:

            hostforensics collect -- YOUR COMMAND

        The zip that it writes holds no environment, no host name and no other process's arguments.
        `--private` hides the names of processes, containers and tests too.

        If it does not happen again, the kernel's log may still have it:

            sudo dmesg | hostforensics report - --format md
  - type: textarea
    id: what
    attributes:
      label: What did you run, and what happened?
    validations:
      required: true
  - type: textarea
    id: bundle
    attributes:
      label: The bundle
      description: Drag the zip into this box, or paste the report of the log.
    validations:
      required: true
