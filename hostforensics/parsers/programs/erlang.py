"""Erlang's virtual machine, under Elixir and RabbitMQ too. It aborts when an allocation fails."""

from hostforensics.parsers.printout import COUNT, Printout

PRINTOUTS = [
    Printout(
        "erlang-refused",
        "erlang",
        "refused",
        [
            (
                "bytes of memory (of type",
                rf"Cannot (?:re)?allocate (?P<requested_bytes>{COUNT}) bytes of memory \(of type",
            )
        ],
        "The kernel refused the Erlang VM {requested} in one request.",
        "Open erl_crash.dump, and look for the process with the largest heap or message queue.",
        evidence=[],
    ),
]
