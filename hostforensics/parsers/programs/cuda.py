"""CUDA and HIP, as the libraries and frameworks above them pass their errors on."""

from hostforensics.parsers.message import Message

MESSAGES = [
    Message(
        "cuda-oom", "ut of memory",
        r"(?:CUDA|HIP) out of memory"
        r"(?:\. Tried to allocate (?P<wanted>[\d.]+ (?:(?:K|M|G|T)iB|bytes))"
        r"(?:\.? \(?GPU (?P<device>\d+)(?: has a total capaci?ty of|;) "
        r"(?P<total>[\d.]+ (?:K|M|G|T)iB)"
        r"(?:(?: total capacity; [\d.]+ (?:(?:K|M|G|T)iB|bytes) already allocated;| of which)"
        r" (?P<free>[\d.]+ (?:(?:K|M|G|T)iB|bytes))(?: is)? free)?)?)?"
        r"|(?:cudaMalloc failed|CUDA error|CUDA failed with error):? out of memory"
        r"|RESOURCE_EXHAUSTED: Out of memory",
        rank=2,
    ),
    Message("cuda-oom", "CUDA_ERROR_OUT", r"CUDA_ERROR_OUT_OF_MEMORY", rank=2),
    Message("cuda-oom", "cudaErrorMemory", r"cudaErrorMemoryAllocation", rank=2),
    Message("cuda-oom", "STATUS_ALLOC_FAILED", r"CUBLAS_STATUS_ALLOC_FAILED", rank=2),
    Message("cuda-oom", "OOM when", r"OOM when allocating tensor", rank=2),
]  # fmt: skip
