# Copy this to .github/ISSUE_TEMPLATE/out-of-memory.yml, and put in the address of hostforensics for REPOSITORY_URL.
name: Killed, or out of memory
description: A job died with exit status 137, memory vanished, or a GPU was full.
body:
  - type: markdown
    attributes:
      value: |
        Please record the failure with hostforensics, as root if you can. It is one file, and needs no Python:

            curl -Lo hostforensics REPOSITORY_URL/releases/latest/download/hostforensics-linux-$(uname -m)
            chmod +x hostforensics
            ./hostforensics collect -- YOUR COMMAND

        - On Alpine: `apk add git pipx`, then `pipx run --spec git+REPOSITORY_URL hostforensics collect -- YOUR COMMAND`.
        - For a container that has no shell, run this on its host:
          `sudo ./hostforensics collect --pid "$(docker inspect -f '{{.State.Pid}}' NAME)"`.

        The zip that it writes holds no environment, no host name and no other process's arguments.
        `--private` hides the names of processes, containers and tests too.

        If it does not happen again, or the host has rebooted, this reads what its logs still have:

            sudo ./hostforensics collect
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
      description: Drag the zip into this box.
    validations:
      required: true
