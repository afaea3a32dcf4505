"""vLLM, which claims a fixed share of the whole card for the model and its KV cache."""

from hostforensics.parsers.printout import COUNT, DECIMAL, Printout

PRINTOUTS = [
    Printout(
        "vllm-start",
        "vllm",
        "gpu",
        [
            (
                "Free memory on device",
                rf"Free memory on device (?:\S+ )?\((?P<free_gib>{DECIMAL})/"
                rf"(?P<limit_gib>{DECIMAL})"
                r" GiB\) on startup is less than desired"
                rf"(?: GPU memory utilization \([\d.]+, (?P<requested_gib>{DECIMAL}) GiB)?",
            ),
        ],
        "vLLM did not start, because part of the GPU was taken: only {free} of {limit} was free.",
        "Lower --gpu-memory-utilization, which is a share of the whole card, or stop the other"
        " processes that `nvidia-smi` lists.",
        evidence=["It wanted {requested}."],
    ),
    Printout(
        "vllm-kv-cache",
        "vllm",
        "gpu",
        [
            (
                "KV cache is needed",
                rf"(?P<requested_gib>{DECIMAL}) GiB KV cache is needed, which is larger than the"
                rf" available KV cache memory \((?P<limit_gib>{DECIMAL}) GiB",
            ),
            (
                "stored in KV cache",
                rf"max seq len \((?P<tokens>{COUNT})\) is larger than the maximum number of tokens"
                rf" that can be stored in KV cache \((?P<room>{COUNT})\)",
            ),
            "No available memory for the cache blocks",
        ],
        "After loading the model, vLLM had too little of its share of the GPU left for the KV"
        " cache.",
        "Lower --max-model-len, or raise --gpu-memory-utilization. Failing that, use a quantized"
        " model or more GPUs.",
        evidence=[
            "One request of full length needs {requested}, and {limit} was left.",
            "One request of full length has {tokens} tokens, and there was room for {room}.",
        ],
    ),
]
