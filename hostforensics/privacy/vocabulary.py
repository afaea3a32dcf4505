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

_ENGLISH = """
    about above after again against already also an and another any are as at be before below
    between both but by can cannot different do does each every few first fourth from has have
    into is it its last least less many more most much must my new next non not nothing of old once
    only or other out over own per same second should single some than that the their there third
    this to too twice under unless upper lower when where which with within without
    zero one two three four five six seven eight nine ten half double triple
    absent active async bad basic big blank boundary brief broken busy cached closed cold complete
    complex compressed concurrent constant custom deep dense dirty disabled duplicate dynamic eager
    early easy empty enabled equal exact existing expected expired explicit extra fast final fixed
    flat fresh full good hard heavy high hot huge idle implicit infinite initial inner invalid large
    larger largest late lazy left light limited low malformed max maximum medium mid min minimal
    minimum missing mixed multi multiple named narrow native negative nested normal ok optional
    ordered outer partial plain positive present private public quick random raw recursive regular
    remote required reverse reversed right safe sequential serial shallow simple slow small smaller
    smallest soft sorted sparse special standard static steady strict tiny top trailing leading
    unique unknown unsafe unsorted unsupported valid warm wide wrong
"""
_ACTIONS = """
    accept accepts add adds alloc allocate allocates allow allows append backward call calls cancel
    close compare compress connect convert copy creates decode delete deletes drop emptied encode
    fail failed failing fails failure fill filter flush fork forward free grow grows growth handle
    handles hold holds ignore import insert join keep keeps leak leaks leaky load loads lock lookup
    map match matches merge move open parse parses pass passed passes print query reads reduce
    reject rejects remove rename render replace reset resize retry returns rotated save scan search
    select send setup skip skipped spawn split store succeeds success swap throws use uses validate
    works write writes
"""
_THINGS = """
    address algorithm app application arg args argument array attention batch bit bits block body
    bootstrap buffer burst byte bytes cache case cases channel char chunk class cli client column
    columns config content context count daemon data database dataset date db depth device dict
    dim dir directory disk distributed dtype edge element encoding engine entry error errors event
    example exception field file files fixture flag folder frame function gpu graph group hash
    header heap height host id image index input inputs integer interval item items job kind kwargs
    label launcher layer length level lib limit line lines link log loop main matrix memory message
    method mode model module name network number numbers obj object offset op option options order
    output page param parameter params parser path pattern payload peak pool process queue range
    record request response result row rows runner sample schema scope shape size sizes socket
    spike state step stream string struct sub subtest suite table task temp tensor text thread
    threads tmp tree tuple type value values variant vector version width window worker workers
    auth code credentials key keys password secret token
"""
_TECHNICAL = """
    bool int uint float str none null nil nan inf bf bfloat fp ascii latin utf le be iso unicode
    binary hex base csv tsv yaml yml toml html txt md parquet arrow avro png jpg jpeg gif pdf sql
    gz bz bzip lz lzma snappy brotli zlib deflate crc sha aes rsa ecdsa tcp udp ip ipv http https
    grpc tls ssl dns url uri utc post put patch linux darwin macos windows unix amd arm aarch riscv
    rocm mps py js ts cpp rs hpp so dev shm memfd sqlite postgres postgresql redis kafka spark
    hadoop elasticsearch numpy pandas polars scipy torch jax tensorflow triton asyncio trio django
    flask chromium firefox webkit resnet bert gpt org com io net apache maven surefire junit
    1080 1280 1440 1920 2160 3840 44100 8080 65535
"""
# These may stay in any of the usual cases, and as parts of a compound. Words that people make
# passwords from, such as names, colours and animals, do not belong here.
PLAIN_WORDS = frozenset(
    (_ENGLISH + _ACTIONS + _THINGS + _TECHNICAL).split()
    + [word for word in COMMAND_WORDS if word.isalnum()]
)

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
