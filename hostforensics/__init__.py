"""Record a Linux host, and say where its memory went. The Python API is `hostforensics.api`."""
