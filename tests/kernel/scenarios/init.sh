# The guest's first process: set up a small system, run one scenario, and power off.
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTHONPATH=/mnt:/opt/libraries
mount() { busybox mount "$@"; }
mkdir -p /dev/shm /dev/pts /exchange
mount -t proc none /proc
mount -t sysfs none /sys
mount -t debugfs none /sys/kernel/debug
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mount -t devpts none /dev/pts
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 work /exchange
busybox hostname -F /etc/hostname
busybox ip link set lo up
if [ "$cgroups" = systemd ]; then
    . /mnt/scenarios/systemd.sh
elif [ "$cgroups" = history ]; then
    . /mnt/scenarios/history.sh
elif [ "$cgroups" = v1 ]; then
    mount -t tmpfs none /sys/fs/cgroup
    mkdir /sys/fs/cgroup/memory
    mount -t cgroup -o memory none /sys/fs/cgroup/memory
else
    mount -t cgroup2 none /sys/fs/cgroup
    echo +memory +cpuset > /sys/fs/cgroup/cgroup.subtree_control
fi
cd /root
python3 -m scenarios "$scenario" > /exchange/output.log 2>&1 < /dev/null && echo > /exchange/finished
echo o > /proc/sysrq-trigger
sleep 60
