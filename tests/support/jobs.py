"""Made-up recordings of a job that was watched closely. Sizes are in MiB."""

from hostforensics.records.composition import InsideScan
from hostforensics.records.session import JobEnd, JobStart
from hostforensics.records.watched_job import JobPeak, JobStep
from tests.support.hosts import Story, docker
from tests.support.run import MIB

HOME = docker("a")
IN_JOB = {"in_job": True, "cgroup": HOME}


def job(mib, most=0, home=HOME, running=(), polls=2):
    """`most` is the bound on the peak in MiB: by default the peak itself, and None for none."""
    story = Story().add(JobStart(0, ["make"], 40))
    for _ in range(polls):
        story.poll([(40, "make", MIB, {"in_job": True, "cgroup": home})])
    bound = None if most is None else (most or mib) * MIB
    return story.add(JobPeak(1, mib * MIB, bound, 0.5, list(running), is_final=True), JobEnd(1, 0))


def step(number, name, mib, start=0, seconds=1, **more):
    return JobStep(
        start, number, 50 + number, name, mib * MIB, seconds, own_bytes=mib * MIB, **more
    )


def grown(*readings):
    story = job(400, polls=len(readings))
    return story.add(*(InsideScan(t, [each]) for t, each in enumerate(readings))).report()
