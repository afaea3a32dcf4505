"""Did a run take more memory than its baselines? With JSON reports, this needs no pandas."""
