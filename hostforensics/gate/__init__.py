"""precheck and reap: the only code that signals a process that is not ours."""
