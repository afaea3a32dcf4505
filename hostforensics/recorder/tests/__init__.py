"""`collect --tests`: a process that follows the runner's output and samples the tests' memory."""
