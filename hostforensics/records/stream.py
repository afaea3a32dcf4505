"""The records that a recording is made of."""

from hostforensics.records.base import Missing
from hostforensics.records.composition import InsideScan
from hostforensics.records.gate import HostState, LoadAfter
from hostforensics.records.gpu import GpuFault, GpuPoll, VgpuPoll
from hostforensics.records.history import LookedBack, PreviousBoot, SarSample
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.poll import Poll
from hostforensics.records.profiles import Profile
from hostforensics.records.refusals import LimitUse, OutputRead, Printed
from hostforensics.records.scan import DescriptorScan, KernelScan, ProcessScan, TmpfsScan
from hostforensics.records.session import (
    Altered,
    ClockStep,
    Damage,
    End,
    Host,
    JobEnd,
    JobSignal,
    JobStart,
    JobStopped,
    KernelLine,
    Thinned,
    Warned,
)
from hostforensics.records.watched_job import JobPeak, JobSample, JobStep
from hostforensics.records.workload import WorkloadNames

EventRecord = (
    Host
    | Missing
    | JobStart
    | JobSignal
    | JobStopped
    | Warned
    | JobEnd
    | JobPeak
    | JobSample
    | JobStep
    | ClockStep
    | Damage
    | Thinned
    | Altered
    | End
    | KernelLine
    | HostState
    | LoadAfter
    | TestRun
    | LimitUse
    | Printed
    | OutputRead
    | WorkloadNames
    | Profile
    | LookedBack
    | PreviousBoot
    | SarSample
)
ScanRecord = TmpfsScan | KernelScan | ProcessScan | DescriptorScan | InsideScan
GpuRecord = GpuPoll | GpuFault | VgpuPoll
Observation = Poll | EventRecord | ScanRecord | GpuRecord
