"""`collect --read-output` and `--tests`: a process that reads the job's output and passes it on."""
