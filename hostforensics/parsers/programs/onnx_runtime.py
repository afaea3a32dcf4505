"""ONNX Runtime. Its arena says the same on any device, and main memory is seldom refused."""

from hostforensics.parsers.printout import COUNT, Printout

PRINTOUTS = [
    Printout(
        "onnx-arena",
        "onnxruntime",
        "gpu",
        [
            (
                "for requested buffer",
                r"Failed to allocate memory for requested buffer of size"
                rf" (?P<requested_bytes>{COUNT})",
            )
        ],
        "ONNX Runtime could not get {requested} for one buffer, most likely on a GPU.",
        "Check the input's shape, use a smaller batch, or see what else holds the device with"
        " `nvidia-smi`. If the model runs on the CPU, it is main memory that was refused.",
        evidence=[],
        is_likely=True,
    ),
]
