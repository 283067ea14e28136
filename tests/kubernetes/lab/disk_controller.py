"""The cloud's side of the lab's CSI drivers: provisions volumes, attaches and detaches them.

A volume is an ext4 image. Attaching mounts it where one node can see it. Detaching shuts that
mount down without a flush, so a process still using it gets EIO, as when a cloud pulls a disk.
"""

import fcntl
import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any

Json = dict[str, Any]

LAB = Path(sys.argv[1])
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
FINALIZER = "exclusive.lab/detach"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
VOLUME_BYTES = 256 << 20
EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def api(method: str, path: str, body: Json | None = None) -> Json:
    kind = "merge-patch+json" if method == "PATCH" else "json"
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(LAB / "api.sock"))
        connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": f"application/{kind}"})
        answer: Json = json.load(connection.getresponse())
        return answer


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def mount(volume: str, where: Path) -> None:
    where.mkdir(exist_ok=True)
    # `mount -o loop` would reuse the device, and so the file system, of a node that was cut off.
    device = run("losetup", "--find", "--show", LAB / "volumes" / volume)
    try:
        run("mount", "-o", "commit=1", device, where)
    finally:
        run("losetup", "--detach", device)  # takes effect at the last unmount


def cut_off(where: Path) -> None:
    directory = os.open(where, os.O_RDONLY)
    try:
        fcntl.ioctl(directory, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
    finally:
        os.close(directory)
    # Writers that a freeze had stalled now fail.
    subprocess.run(["fsfreeze", "--unfreeze", where], check=False, stderr=subprocess.DEVNULL)
    run("umount", "--lazy", where)


def provision(claim: Json) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    driver = metadata.get("annotations", {}).get(PROVISIONER, "")
    if spec.get("volumeName") or not driver.endswith(".lab"):
        return
    volume = f"pvc-{metadata['uid']}"
    image = LAB / "volumes" / volume
    if not image.exists():
        image.touch()
        os.truncate(image, VOLUME_BYTES)
        run("mkfs.ext4", "-q", image)
        if driver == "shared.lab":
            mount(volume, LAB / "disks" / "shared" / volume)
    spec = {
        "accessModes": spec["accessModes"],
        "capacity": spec["resources"]["requests"],
        "storageClassName": spec["storageClassName"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": driver, "volumeHandle": volume},
    }
    api("POST", "/api/v1/persistentvolumes", {"metadata": {"name": volume}, "spec": spec})


def attach_or_detach(attachment: Json) -> None:
    path = f"{ATTACHMENTS}/{attachment['metadata']['name']}"
    node, volume = attachment["spec"]["nodeName"], attachment["spec"]["source"]["persistentVolumeName"]
    where = LAB / "disks" / node / volume
    holders = [each for each in LAB.glob(f"disks/*/{volume}") if os.path.ismount(each)]
    if "deletionTimestamp" in attachment["metadata"]:
        if where in holders:
            cut_off(where)
            print("detached", volume, "from", node)
        api("PATCH", path, {"metadata": {"finalizers": None}})
    elif not attachment["status"]["attached"] and holders in ([], [where]):
        if api("PATCH", path, {"metadata": {"finalizers": [FINALIZER]}})["kind"] == "Status":
            return  # deleted meanwhile
        if not holders:
            mount(volume, where)
            print("attached", volume, "to", node)
        api("PATCH", f"{path}/status", {"status": {"attached": True}})


while True:
    try:
        for item in api("GET", "/api/v1/persistentvolumeclaims?resourceVersion=0")["items"]:
            provision(item)
        for item in api("GET", ATTACHMENTS)["items"]:
            attach_or_detach(item)
    except (OSError, KeyError, ValueError, subprocess.CalledProcessError):
        traceback.print_exc()  # scenarios pause the API server on purpose
    time.sleep(0.5)
