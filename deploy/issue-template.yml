# Copy this to .github/ISSUE_TEMPLATE/out-of-memory.yml. Then put the address of the hostforensics
# repository in place of each REPOSITORY_URL, and your project's usual command in place of `make test`.
name: Killed, or out of memory
description: A job died with exit status 137, memory vanished, or a GPU was full.
body:
  - type: markdown
    attributes:
      value: |
        Please record the failure with hostforensics, on the Linux host where it happens. It is one file, and needs no Python.

        **1. Download it** into the folder where you run the command that fails:

        ```sh
        curl -fLo hostforensics REPOSITORY_URL/releases/latest/download/hostforensics-linux-$(uname -m)
        chmod +x hostforensics
        ```

        On Alpine, run `apk add git pipx` instead, and write `pipx run --spec git+REPOSITORY_URL hostforensics` for `./hostforensics` below.

        **2. Run one of these.** If you can make it happen again, put your command in place of `make test`, and run it as the usual user:

        ```sh
        ./hostforensics collect --read-output -- make test
        ```

        If it happens in a running container, run this on the container's host, with its name in place of `NAME`. It records until the container ends, or until you press Ctrl-C:

        ```sh
        sudo ./hostforensics collect --pid "$(sudo docker inspect -f '{{.State.Pid}}' NAME)"
        ```

        If it does not happen again, or the host has rebooted, this reads what the logs still have:

        ```sh
        sudo ./hostforensics collect
        ```

        **3. Attach the zip** that it leaves in that folder, `hostforensics-*.zip`, to the last box below.

        The zip holds no environment, no host name and no other process's arguments. Of your command's output, `--read-output` keeps
        only the kind and the figures of messages about memory. Add `--private` after `collect` to hide the names of processes, containers and tests too.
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
      description: Drag the zip into this box. If you could not record one, paste the error message and the output of `sudo dmesg | tail -n 300`, less anything private.
    validations:
      required: true
