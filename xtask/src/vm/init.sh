#!/bin/busybox sh
# shellcheck shell=dash
# The virtual machine's first process. It lays a writable layer over the host's files, and runs /job there.
set -e
/bin/busybox --install -s /bin
# It sets root, shared, modules and init.
# shellcheck source=/dev/null
. /settings
mkdir -p /proc /sys /dev /host /layer /new
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro host /host
mount -t tmpfs -o mode=755 none /layer
mkdir /layer/upper /layer/work
mount -t overlay -o "lowerdir=/host${root:?},upperdir=/layer/upper,workdir=/layer/work" none /new

for folder in proc sys dev; do
    mkdir -p /new/$folder
    mount --move /$folder /new/$folder
done
mkdir -p /new/dev/pts /new/dev/shm /new/run /new/tmp
ln -s /proc/self/fd /new/dev/fd
number=0
for stream in stdin stdout stderr; do
    ln -s /proc/self/fd/$number /new/dev/$stream
    number=$((number + 1))
done
mount -t devpts -o ptmxmode=666 none /new/dev/pts
mount -t tmpfs -o mode=755 none /new/run
mount -t tmpfs none /new/dev/shm
mount -t tmpfs none /new/tmp
mount -t cgroup2 none /new/sys/fs/cgroup
mount -t bpf none /new/sys/fs/bpf
share() { mkdir -p "/new$2" && mount --bind "/host$1" "/new$2"; }
share "${modules:?}" /usr/lib/modules
echo "${shared?}" | while read -r folder; do [ -z "$folder" ] || share "$folder" "$folder"; done
ip link set lo up
cp /job /bin/busybox /new/run/

if [ "${init:?}" = systemd ]; then
    # Of the host's units, only those that a job starts are run.
    mount -t tmpfs -o mode=755 none /new/etc/systemd/system
    rm -f /new/.dockerenv /new/etc/fstab
    for unit in sysinit basic; do echo '[Unit]' > /new/etc/systemd/system/$unit.target; done
    for folder in /new/usr/lib/systemd/system/*.wants /new/usr/lib/systemd/system-generators; do
        mount -t tmpfs none "$folder"
    done
    cat > /new/etc/systemd/system/job.service <<UNIT
[Unit]
Wants=systemd-journald.service dbus.service
After=systemd-journald.service dbus.service
[Service]
ExecStart=/run/busybox sh /run/job
StandardOutput=file:/dev/console
UNIT
    exec switch_root /new /usr/lib/systemd/systemd --unit=job.service --show-status=no
fi
exec switch_root /new /run/busybox sh /run/job
