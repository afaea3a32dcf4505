"""An sos report of a host with a kill in its log."""

import glob
import shutil

from scenarios.plant import container, hog, killed, meminfo, sh


def archive():
    limited = container("c", limit=80)
    (victim,) = killed([hog("linker", 200, group=limited)])
    service = container("d", limit=400)
    holder = hog("postgres", 150, group=service)
    sh("dd if=/dev/zero of=/dev/shm/ballast bs=1M count=120")
    total = meminfo("MemTotal")
    plugins = "memory,process,kernel,cgroups,filesys,sysvipc,date,system"
    sh(f"sos report --batch --tmp-dir /var/tmp --only-plugins {plugins} --quiet")
    shutil.copy(glob.glob("/var/tmp/sosreport-*.tar.*z")[0], "/exchange/sosreport.tar.xz")
    return {"victim": victim, "holder": holder, "service": service, "total": total}
