# Hands over to systemd, with the shipped unit. The bundles and the journal are on the third disk.
mkdir -p /kept /var/lib/hostforensics /var/log/journal /etc/systemd/system
mount -t ext4 /dev/vdc /kept
mkdir -p /kept/bundles /kept/journal
mount -o bind /kept/bundles /var/lib/hostforensics
mount -o bind /kept/journal /var/log/journal
echo 0123456789abcdef0123456789abcdef > /etc/machine-id
echo 'OPTIONS=--label guest' > /etc/default/hostforensics
printf '#!/bin/sh\nPYTHONPATH=%s exec python3 -m hostforensics "$@"\n' "$PYTHONPATH" > /usr/local/bin/hostforensics
chmod +x /usr/local/bin/hostforensics
cp /mnt/deploy/hostforensics.service /etc/systemd/system
cat > /etc/systemd/system/scenario.service <<END
[Unit]
Wants=hostforensics.service
After=hostforensics.service
[Service]
Environment=PYTHONPATH=$PYTHONPATH
OOMPolicy=continue
ExecStart=sh -c 'python3 -m scenarios $scenario > /exchange/output.log 2>&1 && echo > /exchange/finished; echo o > /proc/sysrq-trigger'
END
exec /lib/systemd/systemd --unit=scenario.service
