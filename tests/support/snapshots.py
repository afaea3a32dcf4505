"""The output of tools that show memory at one moment, with figures that a test chooses in MiB."""


def free(total, available, cache, shared=0, swap=(0, 0), command="$ free -m\n"):
    unused = max(available - cache + shared, 0)
    return (
        f"{command}        total   used   free   shared  buff/cache   available\n"
        f"Mem:    {total}  {total - available}  {unused}  {shared}  {cache}  {available}\n"
        f"Swap:   {swap[0]}  {swap[1]}  {swap[0] - swap[1]}\n"
    )


def ps(*rows):
    """Rows are (command, MiB). The host has 10,000 MiB."""
    return "USER  PID %CPU %MEM    VSZ   RSS TTY  STAT START   TIME COMMAND\n" + "".join(
        f"bob  {pid}  0.0 {mib / 100:.1f} 99999999 {mib << 10} ?  Sl   10:00   1:01 {command}\n"
        for pid, (command, mib) in enumerate(rows, 100)
    )


def memory_stat(limit="max", **stat):
    lines = "".join(f"{key} {mib << 20}\n" for key, mib in stat.items())
    return (
        f"$ cat memory.max\n{limit if limit == 'max' else limit << 20}\n$ cat memory.stat\n{lines}"
    )


def nvidia_smi(used, busy, *users):
    return (
        "|=========================================+========================+===========|\n"
        "|   3  NVIDIA L4                      On  |   00000000:35:00.0 Off |         0 |\n"
        f"| N/A   40C    P0             30W /   72W |  {used}MiB /  20000MiB | {busy}%  Default |\n"
        "|    GPU   GI   CI        PID   Type   Process name                 GPU Memory |\n"
    ) + "".join(
        f"|    3   N/A  N/A   {pid}      C   {command}      {mib}MiB |\n"
        for pid, (command, mib) in enumerate(users, 100)
    )


def slabtop(**caches):
    return "  OBJS ACTIVE  USE OBJ SIZE  SLABS OBJ/SLAB CACHE SIZE NAME\n" + "".join(
        f"9000 9000 100%    0.19K 400  21  {mib << 10}K {name}\n" for name, mib in caches.items()
    )


# A host of 8 GiB, where 1 GiB is free and 5 GiB could be had.
HOSTS = [
    free(8192, 5120, 4096),
    free(8192, 5120, 4096, command=""),
    "  total used free shared buffers cache available\nMem: 8.0Gi 3.0Gi 1.0Gi 0B 1.0Gi 3.0Gi 5.0Gi",
    "  gesamt benutzt frei gemns. Puffer/Cache verfügbar\nSpeicher: 8,0Gi 3,0Gi 1,0Gi 0B 4,0Gi 5,0Gi",
    "Mem:  8388608  7340032  1048576  0  1048576  3145728\n-/+ buffers/cache: 3145728 5242880",
    "GiB Mem :  8.0 total,  1.0 free,  3.0 used,  4.0 buff/cache\nGiB Swap: 0.0 total, 0.0 free, 0.0 used. 5.0 avail Mem",
    "KiB Mem:  8388608 total, 7340032 used, 1048576 free, 1048576 buffers\nKiB Swap: 0 total, 0 used, 0 free. 3145728 cached Mem",
    "Mem:  8388608k total, 7340032k used, 1048576k free, 1048576k buffers\nSwap: 0k total, 0k used, 0k free, 3145728k cached",
    "Mem: 7340032K used, 1048576K free, 0K shrd, 1048576K buff, 3145728K cached",
    "kernel dynamic memory  4.5G  4.0G  512.0M\nuserspace memory  2.5G  0  2.5G\nfree memory  1.0G  1.0G  0",
]  # fmt: skip
ALL = [
    *HOSTS,
    ps(("/usr/bin/java -jar a.jar", 4000)),
    ps(("/usr/bin/java -jar a.jar", 4000)).partition("\n")[2],
    "  PID USER  PR  NI  VIRT  RES  SHR S  %CPU  %MEM  TIME+ COMMAND\n 7 bob 20 0 9.0g 1.5g 9 S 0.0 15.0 0:01.00 java",
    "  PID User  Command  Swap  USS  PSS  RSS\n  7 bob  /usr/bin/java -jar  0  900  950  1000",
    memory_stat(500, anon=100, file=390, shmem=0, inactive_file=390),
    "NAME  CPU %  MEM USAGE / LIMIT  MEM %\nweb  0.5%  250MiB / 256MiB  97.66%",
    nvidia_smi(19000, 0, ("/usr/bin/python3", 18000)),
    slabtop(dentry=900),
    "dentry  100 120 192 21 1 : tunables 0 0 0 : slabdata 6 6 0",
]
