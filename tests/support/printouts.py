"""An example of each wording in the registry, with made-up figures, and what it must give."""

from tests.support.run import GIB, MIB

_OOME = "java.lang.OutOfMemoryError"


def said(kind, *texts, **expected):
    return [(kind, text, expected) for text in texts]


EXAMPLES = [
    *said("jvm-heap", f"Caused by: {_OOME}: Java heap space", f"{_OOME}: GC overhead limit exceeded"),
    *said("jvm-heap", "* What went wrong:\n> Java heap space", "[ERROR] x: GC overhead limit exceeded -> [Help 1]"),
    *said("jvm-heap", f"$ java -Xmx256m -jar a.jar\n{_OOME}: Java heap space", limit_bytes=256 * MIB),
    *said("jvm-metaspace", f"{_OOME}: Metaspace", "* What went wrong:\nMetaspace"),
    *said("jvm-class-space", f"{_OOME}: Compressed class space"),
    *said("jvm-permgen", f"{_OOME}: PermGen space"),
    *said("jvm-direct-buffers", f"{_OOME}: Direct buffer memory"),
    *said(
        "jvm-direct-buffers",
        f"{_OOME}: Cannot reserve 8192 bytes of direct buffer memory (allocated: 5000, limit: 9000)",
        "OutOfDirectMemoryError: failed to allocate 8192 byte(s) of direct memory (used: 5000, max: 9000)",
        requested_bytes=8192, used_bytes=5000, limit_bytes=9000,
    ),
    *said(
        "android-heap",
        f"{_OOME}: Failed to allocate a 48 byte allocation with 9 free bytes and 9KB until OOM, target footprint 7, growth limit 2048",
        requested_bytes=48, limit_bytes=2048,
    ),
    *said(
        "jvm-threads", f"{_OOME}: unable to create native thread: possibly out of memory",
        f"{_OOME}: unable to create new native thread", "Failed to start thread - pthread_create failed (EAGAIN) for",
        "# Cannot create GC thread. Out of system resources.",
    ),
    *said(
        "jvm-native", "# Native memory allocation (malloc) failed to allocate 4096 bytes for Chunk::new",
        "INFO: os::commit_memory(0x7f00, 4096, 0) failed; error='Not enough space' (errno=12)",
        "Could not reserve enough space for 4KB object heap", "Could not allocate metaspace: 4096 bytes",
        f"{_OOME}: Unable to allocate 4096 bytes", requested_bytes=4096,
    ),
    *said("jvm-native", "# There is insufficient memory for the Java Runtime Environment to continue."),
    *said("jvm-array-size", f"{_OOME}: Requested array size exceeds VM limit"),
    *said("jvm-other", f'Exception in thread "main" {_OOME}', f"Exception: {_OOME} thrown from the UncaughtExceptionHandler"),
    *said(
        "gradle-heap", "Expiring Daemon because JVM heap space is exhausted",
        "Gradle build daemon has been stopped: since the JVM garbage collector is thrashing",
    ),
    *said(
        "gradle-heap",
        "The Daemon will expire after the build after running out of JVM heap space.\nThe currently configured max heap space is '512 MiB' and",
        limit_bytes=512 * MIB,
    ),
    *said(
        "gradle-metaspace",
        "after running out of JVM Metaspace.\nThe currently configured max heap space is '2 GiB' and the configured max metaspace is '384 MiB'.",
        limit_bytes=384 * MIB,
    ),
    *said(
        "gradle-daemon-gone", "Gradle build daemon disappeared unexpectedly (it may have been killed",
        "Process 'Gradle Test Executor 3' finished with non-zero exit value 137",
    ),
    *said(
        "node-heap",
        "[9:0x1]  80 ms: Mark-Compact (reduce) 63.0 (66.1) -> 62.0 (66.1) MB, pooled: 0 MB, 4 / 0 ms\n\n"
        "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
        used_bytes=62 * MIB,
    ),
    *said(
        "node-heap", "Worker terminated due to reaching memory limit: JS heap out of memory",
        "FATAL ERROR: CALL_AND_RETRY_LAST Allocation failed - process out of memory",
        "# Fatal JavaScript out of memory: Reached heap limit",
    ),
    *said("node-table-size", "FATAL ERROR: invalid table size Allocation failed - JavaScript heap out of memory"),
    *said(
        "node-refused", "RangeError: Array buffer allocation failed", "# Fatal process out of memory: Zone",
        "# Fatal process OOM in Failed to reserve virtual memory for CodeRange", "Error: spawn ENOMEM",
        "FATAL ERROR: Zone Allocation failed - process out of memory",
        "RangeError: WebAssembly.instantiate(): Out of memory: wasm memory",
    ),
    *said(
        "go-refused", "runtime: out of memory: cannot allocate 4194304-byte block (900 in use)\nfatal error: out of memory",
        requested_bytes=4 * MIB, used_bytes=900,
    ),
    *said(
        "go-refused", "fatal error: runtime: cannot allocate memory", "fatal error: failed to reserve page summary memory",
        "fatal error: runtime: cannot map pages in arena address space",
    ),
    *said("go-threads", "runtime: failed to create new OS thread (have 41 already; errno=11)", threads=41),
    *said("go-threads", "runtime/cgo: pthread_create failed: Resource temporarily unavailable"),
    *said("go-thread-cap", "runtime: program exceeds 10000-thread limit", threads=10000),
    *said("go-stack", "runtime: goroutine stack exceeds 1000000000-byte limit"),
    *said("dotnet-heap", "Exception of type 'System.OutOfMemoryException' was thrown.", "Out of memory."),
    *said("dotnet-start", "GC heap initialization failed with error 0x8007000E"),
    *said("numpy-array", "_ArrayMemoryError: Unable to allocate 512. GiB for an array with shape (9,)", requested_bytes=512 * GIB),
    *said("numpy-array", "MemoryError: Unable to allocate array with shape (9, 9) and data type int8"),
    *said("arrow-buffer", "pyarrow.lib.ArrowMemoryError: realloc of size 4096 failed", requested_bytes=4096),
    *said("python-refused", "    x = [0] * n\nMemoryError", "E   MemoryError", "[rank0]: MemoryError"),
    *said(
        "python-threads", "RuntimeError: can't start new thread",
        "OpenBLAS blas_thread_init: pthread_create failed for thread 3 of 64: Resource temporarily unavailable",
    ),
    *said(
        "python-worker-killed", "The exit codes of the workers are {SIGKILL(-9)}",
        "BrokenProcessPool: A process in the process pool was terminated abruptly while the future",
        "WorkerLostError: Worker exited prematurely: signal 9 (SIGKILL) Job: 4.",
        "Command '['make']' died with <Signals.SIGKILL: 9>.",
    ),
    *said(
        "pytorch-gpu",
        "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 1; 16.00 GiB total capacity; 13.00 GiB already allocated; 1.00 GiB free; 14.00 GiB reserved in total by PyTorch)",
        "HIP out of memory. Tried to allocate 2.00 GiB. GPU 1 has a total capacty of 16.00 GiB of which 1.00 GiB is free. Of the allocated memory 13.00 GiB is allocated by PyTorch, and 1.00 GiB is reserved by PyTorch but unallocated.",
        "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 1; 16.00 GiB total capacity; 13.00 GiB already allocated; 1.00 GiB free; 1.00 GiB cached)",
        requested_bytes=2 * GIB, device=1, limit_bytes=16 * GIB, free_bytes=GIB, used_bytes=13 * GIB, cached_bytes=GIB,
    ),
    *said("pytorch-gpu", "torch.cuda.OutOfMemoryError: Allocation on device 0 would exceed allowed memory."),
    *said(
        "pytorch-cpu", "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes. Error code 12",
        "RuntimeError: unable to mmap 4096 bytes from file <a>: Cannot allocate memory (12)", requested_bytes=4096,
    ),
    *said(
        "pytorch-shm", "This might be caused by insufficient shared memory (shm).",
        "DataLoader worker (pid 7) is killed by signal: Bus error. It is possible that dataloader's workers are out of shared memory.",
        "RuntimeError: unable to write to file </torch_7_8_0>: No space left on device (28)",
        "RuntimeError: unable to allocate shared memory(shm) for file </torch_7_8_0>",
    ),
    *said("pytorch-worker-killed", "RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."),
    *said("pytorch-rank-killed", "  exitcode  : -9 (pid: 7)", "traceback : Signal 9 (SIGKILL) received by PID 7"),
    *said("bad-alloc", "terminate called after throwing an instance of 'std::bad_alloc'"),
    *said(
        "enomem", "OSError: [Errno 12] Cannot allocate memory", "bash: fork: Cannot allocate memory",
        "grep: memory exhausted", "Out of memory!", "a.rb:1: failed to allocate memory (NoMemoryError)",
    ),
    *said(
        "enomem", "bash: xmalloc: cannot allocate 4096 bytes",
        "fatal: Out of memory, malloc failed (tried to allocate 4096 bytes)", requested_bytes=4096,
    ),
    *said(
        "eagain", "bash: fork: retry: Resource temporarily unavailable",
        "libgomp: Thread creation failed: Resource temporarily unavailable",
    ),
    *said(
        "shm-full", "dd: error writing '/dev/shm/a': No space left on device",
        "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a (size 9)",
    ),
    *said("shm-full", "shm    64M   63M  1.0M  99% /dev/shm", limit_bytes=64 * MIB, used_bytes=63 * MIB),
    *said("disk-full", "cp: error writing 'a': No space left on device"),
    *said(
        "sigkill", "##[error]Process completed with exit code 137.", "make: *** [all] Error 137", "Exited (137) 2 hours ago",
        "The command '/bin/sh -c make' returned a non-zero code: 137", '"exitCode": 137,', "Killed",
        "./run.sh: line 4:  812 Killed                  python a.py", "zsh: killed     ./a", "FAIL x: signal: killed",
        "error Command failed with signal \"SIGKILL\".", "Command terminated by signal 9",
    ),
    *said("timeout-kill", "timeout: sending signal KILL to command 'make'"),
    *said(
        "address-space-limit", "$ ulimit -v\n2048", "virtual memory          (kbytes, -v) 2048",
        "Max address space         2097152   2097152   bytes", "rlimit: STACK 8192k, NOFILE 4096, AS 2048k",
        limit_bytes=2 * MIB,
    ),
    *said("strict-overcommit", "vm.overcommit_memory = 2", "$ cat /proc/sys/vm/overcommit_memory\n2"),
    *said(
        "compiler-killed", "gcc: fatal error: Killed signal terminated program lto1",
        "g++: internal compiler error: Killed (program lto1)", "nvcc error   : 'lto1' died due to signal 9 (Kill signal)",
        name="lto1",
    ),
    *said(
        "compiler-killed", "clang: error: unable to execute command: Killed",
        "process didn't exit successfully: `rustc a.rs` (signal: 9, SIGKILL: kill)",
        "a/b: /usr/lib/go/pkg/tool/linux_amd64/compile: signal: killed",
    ),
    *said(
        "linker-killed", "collect2: error: ld terminated with signal 9 [Killed]",
        "clang: error: unable to execute command: Killed\nclang: error: linker command failed due to signal",
    ),
    *said("compiler-refused", "cc1: out of memory allocating 4096 bytes after a total of 900 bytes", requested_bytes=4096, used_bytes=900),
    *said(
        "compiler-refused", "virtual memory exhausted: Cannot allocate memory", "LLVM ERROR: out of memory",
        "/usr/bin/ld: final link failed: memory exhausted",
    ),
    *said("rust-refused", "memory allocation of 4096 bytes failed", requested_bytes=4096),
    *said("r-refused", "Error: cannot allocate vector of size 1.5 Gb", requested_bytes=1536 * MIB),
    *said("r-heap", "Error: vector memory limit of 16.0 Gb reached, see mem.maxVSize()", limit_bytes=16 * GIB),
    *said("php-limit", "Allowed memory size of 9000 bytes exhausted (tried to allocate 40 bytes)", limit_bytes=9000, requested_bytes=40),
    *said("php-refused", "Fatal error: Out of memory (allocated 9000) (tried to allocate 40 bytes)", used_bytes=9000, requested_bytes=40),
    *said("postgres-refused", 'DETAIL:  Failed on request of size 4096 in memory context "a".', requested_bytes=4096),
    *said(
        "postgres-shm", 'could not resize shared memory segment "/PostgreSQL.7" to 4096 bytes: No space left on device',
        requested_bytes=4096,
    ),
    *said(
        "postgres-shared-buffers",
        "FATAL:  could not map anonymous shared memory: Cannot allocate memory\nHINT: To reduce the request size (currently 4096 bytes)",
        requested_bytes=4096,
    ),
    *said("postgres-lock-table", "ERROR:  out of shared memory\nHINT:  You might need to increase max_locks_per_transaction."),
    *said("postgres-value-size", "ERROR:  invalid memory alloc request size 1073741824", "DETAIL: Cannot enlarge string buffer containing 9 bytes"),
    *said("postgres-killed", "LOG:  server process (PID 7) was terminated by signal 9: Killed"),
    *said("redis-maxmemory", "(error) OOM command not allowed when used memory > 'maxmemory'."),
    *said("redis-fork", "# Can't save in background: fork: Cannot allocate memory"),
    *said("search-mappings", "max virtual memory areas vm.max_map_count [4000] is too low, increase to at least [9000]", allowed=4000, wanted=9000),
    *said(
        "search-circuit-breaker",
        "[parent] Data too large, data for [<http_request>] would be [9500/9.2kb], which is larger than the limit of [9000/8.7kb]",
        used_bytes=9500, limit_bytes=9000,
    ),
    *said("tensorflow-gpu", "OOM when allocating tensor with shape[9,9] and type float on /job:localhost/device:GPU:0 by allocator GPU_0_bfc"),
    *said("tensorflow-cpu", "OOM when allocating tensor with shape[9,9] and type float on /job:localhost/device:CPU:0 by allocator cpu"),
    *said(
        "xla-gpu", "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes.",
        "RESOURCE_EXHAUSTED: Failed to allocate request for 2.00GiB (2147483648B) on device", requested_bytes=2 * GIB,
    ),
    *said(
        "vllm-start",
        "Free memory on device cuda:0 (4.0/24.0 GiB) on startup is less than desired GPU memory utilization (0.5, 12.0 GiB).",
        free_bytes=4 * GIB, limit_bytes=24 * GIB, requested_bytes=12 * GIB,
    ),
    *said(
        "vllm-kv-cache", "max seq len (8192), (4.00 GiB KV cache is needed, which is larger than the available KV cache memory (1.50 GiB).",
        requested_bytes=4 * GIB, limit_bytes=1536 * MIB,
    ),
    *said(
        "vllm-kv-cache", "The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (512).",
        tokens=8192, room=512,
    ),
    *said("vllm-kv-cache", "ValueError: No available memory for the cache blocks."),
    *said(
        "ollama-system-memory", "Error: model requires more system memory (6.0 GiB) than is available (512.0 MiB)",
        requested_bytes=6 * GIB, limit_bytes=512 * MIB,
    ),
    *said("llama-gpu", "allocating 900.00 MiB on device 1: cudaMalloc failed: out of memory", requested_bytes=900 * MIB),
    *said("llama-gpu", "error loading model: unable to allocate CUDA0 buffer"),
    *said(
        "ray-node-memory", "was running was 31.00GB / 32.00GB (0.96875), which exceeds the memory usage threshold of 0.95.",
        "RayOutOfMemoryError: More than 95% of the memory on node a is used (31.0 / 32.0 GB).", used_bytes=31 * GIB, limit_bytes=32 * GIB,
    ),
    *said(
        "ray-node-memory", "Task was killed due to the node running low on memory.",
        "3 Workers (tasks / actors) killed due to memory pressure (OOM), 0 Workers crashed",
    ),
    *said("ray-object-store", "ray.exceptions.ObjectStoreFullError: Failed to put object"),
    *said(
        "lmkd-kill", "lowmemorykiller: Kill 'org.a.b' (7), uid 10001, oom_score_adj 900 to free 4096kB rss, 0kB swap; reason: x",
        "lowmemorykiller: Killing 'org.a.b' (7), adj 900,\n   to free 4096kB on behalf of 'kswapd0' (9)",
        name="org.a.b", victim_bytes=4 * MIB,
    ),
    *said(
        "slurm-oom", "error: Detected 2 oom_kill events in StepId=7.batch.", "error: Detected 1 oom-kill event(s) in step 7.0",
        "srun: error: n1: tasks 1-3: Out Of Memory", "7.batch  batch  1 OUT_OF_ME+    0:125", "7|a|OUT_OF_MEMORY|",
        "error: Job 7 exceeded memory limit (9 > 8), being killed", "slurmstepd: error: Exceeded job memory limit",
    ),
    *said("slurm-oom", "State: OUT_OF_MEMORY (exit code 0)\nMemory Efficiency: 99.00% of 8.00 GB", limit_bytes=8 * GIB),
    *said("slurm-deadline", "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***", "State: TIMEOUT (exit code 0)"),
    *said("slurm-preempted", "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO PREEMPTION ***"),
    *said(
        "yarn-limit", "Container killed by YARN for exceeding memory limits. 4.5 GB of 4 GB physical memory used.",
        "is running beyond physical memory limits. Current usage: 4.5 GB of 4 GB physical memory used;",
        used_bytes=4608 * MIB, limit_bytes=4 * GIB,
    ),
    *said("ecs-limit", "OutOfMemoryError: Container killed due to memory usage"),
    *said("lambda-limit", "Memory Size: 128 MB\tMax Memory Used: 128 MB\tError Type: Runtime.OutOfMemory", limit_bytes=128 * MIB),
    *said("cloud-run-limit", "Memory limit of 512 MiB exceeded with 520 MiB used.", limit_bytes=512 * MIB, used_bytes=520 * MIB),
    *said("heroku-quota", "heroku[web.1]: Error R14 (Memory quota exceeded)"),
    *said("runner-lost", "The self-hosted runner: a lost communication with the server.", "The runner has received a shutdown signal."),
    *said(
        "ci-deadline", "The action 'Build' has timed out after 5 minutes.", "ERROR: Job failed: execution took longer than 1h0m0s",
        "The job running on runner a has exceeded the maximum execution time of 360 minutes.",
    ),
    *said("docker-oom-killed", '[{"State": {"OOMKilled": true}, "HostConfig": {"Memory": 9000, "MemorySwap": 1}}]', limit_bytes=9000),
    *said("docker-oom-killed", '  "OOMKilled": true,\n...\n  "Memory": 0,', is_unlimited=1),
    *said(
        "docker-oom-killed", "$ docker inspect -f '{{.State.OOMKilled}}' a\ntrue", "2026-01-01 container oom 0123456789abcdef (image=a)",
        'failed to solve: ResourceExhausted: process "/bin/sh -c make" did not complete successfully: cannot allocate memory',
    ),
    *said("runc-init-killed", "unable to start container process: container init was OOM-killed (memory limit too low?)"),
    *said(
        "docker-stop-timeout", 'msg="Container failed to exit within 10s of signal 15 - using the force"',
        "StopSignal SIGTERM failed to stop container a in 10 seconds, resorting to SIGKILL",
    ),
    *said(
        "kubelet-oom-killed", "web-1   0/1     OOMKilled   3   9m", "Error in container build: exit code: 137, reason: 'OOMKilled'",
    ),
    *said("kubelet-system-oom", "Warning SystemOOM 2m kubelet System OOM encountered, victim process: java, pid: 7", name="java"),
    *said(
        "eviction", "The node was low on resource: memory. Container a was using 1Mi, which exceeds its request of 0. "
        "Container b was using 2G, request is 100Mi, has larger consumption of memory.",
        workload="b", used_bytes=2 * 10**9, reserved_bytes=100 * MIB,
    ),
    *said("eviction", "The node had condition: [MemoryPressure].", "Warning EvictionThresholdMet 2m kubelet Attempting to reclaim memory"),
    *said("kubelet-pids", "The node was low on resource: pids."),
    *said(
        "kubelet-disk-eviction", "The node was low on resource: ephemeral-storage.", "The node had condition: [DiskPressure].",
        'Container a exceeded its local ephemeral storage limit "1Gi".', "Pod ephemeral local storage usage exceeds the total limit",
    ),
    *said("kubelet-volume-eviction", 'Usage of EmptyDir volume "a" exceeds the limit "1Gi".'),
    *said("kubelet-probe", "Container a failed liveness probe, will be restarted", "Container a failed startup probe"),
    *said("kubernetes-deadline", "DeadlineExceeded: Job was active longer than specified deadline"),
    *said(
        "kubernetes-disruption", "Preempted by pod 7 on node a", "reason: PreemptionByScheduler", "reason: EvictionByEvictionAPI",
        "reason: DeletionByTaintManager", "Pod was terminated in response to imminent node shutdown.",
    ),
    *said("kubernetes-unschedulable", "0/3 nodes are available: 3 Insufficient memory."),
    *said(
        "systemd-oom-killed", "a.service: A process of this unit has been killed by the OOM killer.",
        "a.service: The kernel OOM killer killed some processes in this unit.", unit="a.service",
    ),
    *said(
        "systemd-oom-killed",
        "x a.service - A\n  Loaded: loaded\n  Active: failed (Result: oom-kill) since\n  Memory: 1.0M (max: 2.0G available: 1.9G peak: 2.0G)",
        unit="a.service", limit_bytes=2 * GIB, used_bytes=2 * GIB,
    ),
    *said("systemd-timeout", "a.service: State 'stop-sigterm' timed out. Killing.", unit="a.service"),
    *said("systemd-watchdog", "a.service: Watchdog timeout (limit 3min)!", unit="a.service"),
    *said("systemd-killed", "a.service: Main process exited, code=killed, status=9/KILL", "Main PID: 7 (code=killed, signal=KILL)"),
    *said("cgroup-oom-count", "low 0\nhigh 0\nmax 90\noom 2\noom_kill 3", kills=3),
    *said("cgroup-high", "low 0\nhigh 700\nmax 0\noom 0\noom_kill 0", times=700),
    *said("cgroup-pids", "cgroup: fork rejected by pids controller in /a"),
    *said(
        "cuda-oom", "RuntimeError: CUDA error: out of memory", "failed: CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "CUDA out of memory.", "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
    ),
    *said("cupy-gpu", "OutOfMemoryError: Out of memory allocating 4,096 bytes (allocated so far: 9 bytes)."),
    *said("vgpu-oom", "[HAMI-core ERROR (pid:9)]: Device 0 OOM 9500 / 9000", wanted_bytes=9500, limit_bytes=9000),
]  # fmt: skip

# Each comes near to a wording, and tells of no failure.
HARMLESS = [
    "java -XX:+HeapDumpOnOutOfMemoryError -XX:OnOutOfMemoryError=kill -XX:MaxMetaspaceSize=1g",
    "} catch (OutOfMemoryError e) {",
    "import java.lang.OutOfMemoryError",
    "    except MemoryError:",
    "        raise MemoryError",
    "tests/test_a.py::test_raises[MemoryError] PASSED",
    "catch (const std::bad_alloc &) {",
    '"OOMKilled": false,',
    'kube_pod_container_status_last_terminated_reason{pod="a",reason="OOMKilled"} 0',
    "GET /a status 1370",
    "HTTP status 200, exit code 0, took 137 ms",
    "Killed 3 idle connections",
    "a.service: Killing process 7 (a) with signal SIGKILL.",
    "recv: Resource temporarily unavailable",
    "libgomp.so.1: cannot allocate memory in static TLS block",
    "pthread_create failed (EPERM) for attributes",
    "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB. The caller indicates that this is not a failure",
    "Free memory on device (79.0/80.0 GiB) on startup. Desired GPU memory utilization is (0.9, 72.0 GiB).",
    "WARNING overcommit_memory is set to 0! Background save may fail under low memory condition.",
    "slurmstepd: Exceeded step memory limit at some point.",
    "shm    64M   1M  63M   2% /dev/shm",
    "oom 0\noom_kill 0",
    "$ ulimit -v\nunlimited",
]
