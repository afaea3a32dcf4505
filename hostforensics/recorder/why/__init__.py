"""`--why`: each runtime's own profiler, and the short tables that it gives."""
