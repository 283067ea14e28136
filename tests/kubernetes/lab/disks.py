"""The lab's disks. A volume is an ext4 image, mounted where the nodes that may use it can see it.

As a program, `disks.py LAB MOUNT...` does to those mounts what a power cut does.
"""

import fcntl
import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LAB = Path(sys.argv[1])
EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_LOGFLUSH = 1
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextmanager
def locked() -> Iterator[None]:
    """Keeps a power cut and the disk controller from moving one disk at once."""
    with (LAB / "disks.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def mount(where: Path) -> None:
    where.mkdir(exist_ok=True)
    # `mount -o loop` would reuse the device, and so the file system, of a node that was cut off.
    device = run("losetup", "--find", "--show", LAB / "volumes" / where.name)
    try:
        run("mount", "-o", "commit=1", device, where)
    finally:
        run("losetup", "--detach", device)  # takes effect at the last unmount


def cut_off(where: Path) -> None:
    """Drops what was not synced. A process that still uses the mount gets EIO."""
    # A file server has every name and rename at once, and lacks only the data in its client's cache.
    flags = EXT4_GOING_FLAGS_LOGFLUSH if where.parent.name == "shared" else EXT4_GOING_FLAGS_NOLOGFLUSH
    directory = os.open(where, os.O_RDONLY)
    try:
        fcntl.ioctl(directory, EXT4_IOC_SHUTDOWN, struct.pack("I", flags))
    finally:
        os.close(directory)
    # Writers that a freeze had stalled now fail.
    subprocess.run(["fsfreeze", "--unfreeze", where], check=False, stderr=subprocess.DEVNULL)
    run("umount", "--lazy", where)


if __name__ == "__main__":
    with locked():
        for each in filter(os.path.ismount, map(Path, sys.argv[2:])):
            cut_off(each)
            mount(each)
