"""Code that runs in the job's own runtime. It imports nothing of hostforensics."""
