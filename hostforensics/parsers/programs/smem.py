"""smem: its view of the whole system (`-w`), and its list of processes."""

from collections.abc import Iterator

from hostforensics.parsers.printout import Table, regex, size_in
from hostforensics.parsers.programs.procps import program_name
from hostforensics.records.statements import HostMemory, ListedProcess

_CELL = r"(\d{1,15}(?:\.\d{1,3})?[KMGT]?)"
_AREAS = " ".join(
    rf"{area} memory {_CELL} {_CELL} {_CELL}" for area in ("kernel dynamic", "userspace", "free")
)
_PROCESS = rf"^(\d{{1,8}}) \S+ (\S.{{0,200}}?) {_CELL} {_CELL} {_CELL} {_CELL}$"


def _system(text: str) -> Iterator[HostMemory]:
    for cells in regex(_AREAS).findall(text):
        kernel, cache, held, programs, mapped, _, free, *_ = (size_in(each, "K") for each in cells)
        if total := kernel + programs + free:
            yield HostMemory(
                "smem", total, free + cache, free, cache + mapped,
                kernel_bytes=held, is_available_estimated=True,
            )  # fmt: skip


def _processes(text: str) -> Iterator[ListedProcess]:
    if head := regex(r"Command Swap USS PSS RSS").search(text):
        for pid, command, *_, rss in regex(_PROCESS).findall(text, head.end()):
            yield ListedProcess(int(pid), program_name(command), size_in(rss, "K"))


TABLES = [Table(["kernel dynamic memory"], _system), Table(["  PSS  "], _processes)]
