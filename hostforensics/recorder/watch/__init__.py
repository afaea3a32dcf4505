"""The close watch on the job's own processes, which finds its peak and its largest steps."""
