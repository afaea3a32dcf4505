#!/bin/sh
# Runs the hostforensics of this folder, also through a symbolic link.
hostforensics_home=$(PATH=$PATH:/usr/bin:/bin && dirname -- "$(readlink -f -- "$0")") || exit 2
# Start.
# A shell adds variables of its own, and dash drops those with a hyphen in their name. The job is to
# get the caller's environment, so that is passed on whole, within the kernel's bound on one string.
read -r hostforensics_pid _ 2> /dev/null < /proc/self/stat
HOSTFORENSICS_CALLER_ENVIRON=$(PATH=$PATH:/usr/bin:/bin base64 "/proc/$hostforensics_pid/environ" 2> /dev/null)
[ ${#HOSTFORENSICS_CALLER_ENVIRON} -gt 130000 ] || export HOSTFORENSICS_CALLER_ENVIRON
exec "$hostforensics_home/bin/python3" -m hostforensics "$@"
