# Hands over to systemd, with nothing of ours running. What a host keeps is on the third disk.
mkdir -p /kept /var/lib/systemd/pstore /etc/systemd/system
mount -t ext4 /dev/vdc /kept
# The first boot of a disk is five hours ago, so that its scenario can let hours pass in seconds.
[ -d /kept/log ] || date -s '5 hours ago' > /dev/null
mkdir -p /kept/log/journal /kept/log/sysstat /kept/pstore
mount -o bind /kept/log /var/log
mount -o bind /kept/pstore /var/lib/systemd/pstore
echo 0123456789abcdef0123456789abcdef > /etc/machine-id
cat > /etc/systemd/system/scenario.service <<END
[Unit]
Wants=systemd-pstore.service
After=systemd-journal-flush.service systemd-pstore.service
[Service]
Environment=PYTHONPATH=$PYTHONPATH
OOMPolicy=continue
ExecStart=sh -c 'python3 -m scenarios $scenario > /exchange/output.log 2>&1 && echo > /exchange/finished; systemctl --no-block reboot'
END
exec /lib/systemd/systemd --unit=scenario.service
