"""Words that are the same on every host, and so tell nothing about this one.

A word that is missing here costs some readability, and never a secret.
"""

import re

SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh", "su", "runuser", "flock"})

_PROGRAMS = """
    alias break case cd command continue do done elif else esac eval exec exit export false fi for
    if in kill printf pushd popd read return set source then time trap true ulimit umask unset
    until wait while echo sleep cat tee head tail grep sed awk sort find xargs cp mv rm mkdir ls
    env sudo nice ionice timeout taskset numactl setsid stdbuf nohup nproc xvfb-run systemd-run
    make gmake cmake ctest ninja meson bazel bazelisk buck2 scons just configure ccache sccache
    cc c++ gcc g++ clang clang++ gfortran nvcc ld lld mold gold rustc rustup cargo nextest clippy
    go gotestsum golangci-lint java javac kotlinc mvn mvnw gradle gradlew sbt ant scala lein
    python python2 python3 pypy pytest unittest tox nox pip pip3 pipx uv uvx poetry pdm hatch conda
    mamba mypy ruff coverage torchrun accelerate deepspeed jupyter gunicorn uvicorn celery vllm
    ollama ray node npm npx yarn pnpm bun deno tsc jest vitest mocha webpack vite next ng eslint
    playwright cypress ruby bundle rake rails rspec php composer phpunit perl prove dotnet msbuild
    swift zig ghc cabal stack mix julia Rscript nix docker docker-compose podman buildah nerdctl
    ctr crictl kubectl helm kind lxc incus srun sbatch mpirun mpiexec git gh curl wget ssh scp
    rsync tar gzip xz zstd zip unzip dd ffmpeg stress stress-ng valgrind gdb perf strace apt
    apt-get dnf yum apk mysql mysqldump psql pg_dump redis-cli sqlite3 mongosh terraform ansible
    aws gcloud az wandb spark-submit
"""
_SUBCOMMANDS = """
    all apply assemble bench benchmark bootJar build buildx check ci clean clone commit compile
    compose cover create debug Debug default deploy dev dist distcheck doc docs down e2e eval
    fetch fmt format generate get init install integration integration-test lint list login logs
    mod nightly package publish pull push release Release RelWithDebInfo restore run serve server
    stable start status stop sync test tests train unit up update upgrade verify vet watch
    auto num-cpus logical none on off yes no never always unlimited pipefail errexit nounset
    HUP INT QUIT KILL TERM SIGHUP SIGINT SIGQUIT SIGKILL SIGTERM
    json xml short long verbose quiet cpu cuda ./... ... . .. - -- [ ] [[ ]] { } ! {}
"""
# What may stand in the job's command, wherever it stands.
COMMAND_WORDS = SHELLS | frozenset((_PROGRAMS + _SUBCOMMANDS).split())

# Options that are a word after a single dash, as Java's, Go's and find's are.
_ONE_DASH_OPTIONS = """
    jar cp classpath server version verbose help race run bench benchmem benchtime count cover
    coverprofile covermode cpu failfast json parallel short shuffle tags timeout vet mod ldflags
    gcflags trimpath std pipe pthread shared static name type exec print delete maxdepth threads
"""
ONE_DASH_OPTIONS = frozenset(_ONE_DASH_OPTIONS.split())

_ROLES = """
    admin agent alpine android api app apache arch backend backup batch besteffort bin box builder
    buildkite burstable cache centos circleci client cloud cluster compute conmon container
    containerd control core cri crio cron data database db dbus debian demo desktop developer
    elasticsearch etc etcd fedora frontend gateway gitea github gitlab gpu grafana guest home host
    jenkins job kafka kernel kube kubelet kubepods kubernetes lab lib libpod linux local localhost
    log machine mail main manager mariadb master media memory minikube mnt mongo mongodb monitor
    mount nas net nfs nginx nomad nvidia opt oracle parent payload pod pods postgres postgresql
    proc prod project prometheus proxy qemu rabbitmq redis root runner sandbox scope scratch
    service session share shm slice slurm slurmstepd snap spark src srv sshd staging step storage
    sys system systemd task tester tmp tomcat ubuntu uid user usr vagrant var web work worker
    workspace www
"""
# Hosts and accounts are often named after a role or a program. Such a name identifies nobody, and
# is part of many other names.
ORDINARY_NAMES = COMMAND_WORDS | frozenset(_ROLES.split())

_SECRET_PARTS = re.compile(
    r"pass(?!ed|es|ing)|pwd|secret|token(?!s|i[sz])|credential|cookie|signature|bearer|apikey"
    r"|authoriz|webhook|login|session_?id"
)
_SECRET_WORD = re.compile(r"auth|code|creds?|cvv|dsn|jwt|keys?|mfa|t?otp|pat|pin|psk|pw|salt|sig")


def suggests_secret(name: str) -> bool:
    """Say whether the value of an option or a variable of this name is to be distrusted.

    This only ever hides more. Nothing is kept because its name is missing here.
    """
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(_SECRET_PARTS.search(name.lower()) or any(map(_SECRET_WORD.fullmatch, words)))
