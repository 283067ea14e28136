"""The cloud's side of the lab's CSI drivers: provisions volumes, attaches and detaches them.

Attaching mounts a volume where one node can see it. Detaching shuts that mount down without a flush,
as when a cloud pulls a disk. The annotation lab/detach-seconds on a PersistentVolume delays that.
"""

import http.client
import json
import os
import socket
import subprocess
import time
import traceback
from typing import Any

from disks import LAB, cut_off, locked, mount, run

Json = dict[str, Any]

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
FINALIZER = "exclusive.lab/detach"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
VOLUME_BYTES = 256 << 20
DETACH_SECONDS = "lab/detach-seconds"

detach_asked_at: dict[str, float] = {}


def api(method: str, path: str, body: Json | None = None) -> Json:
    kind = "merge-patch+json" if method == "PATCH" else "json"
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(LAB / "api.sock"))
        connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": f"application/{kind}"})
        answer: Json = json.load(connection.getresponse())
        return answer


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
            mount(LAB / "disks" / "shared" / volume)
    spec = {
        "accessModes": spec["accessModes"],
        "capacity": spec["resources"]["requests"],
        "storageClassName": spec["storageClassName"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": driver, "volumeHandle": volume},
    }
    api("POST", "/api/v1/persistentvolumes", {"metadata": {"name": volume}, "spec": spec})


def detach_is_due(attachment: Json, volume: str) -> bool:
    asked_at = detach_asked_at.setdefault(attachment["metadata"]["uid"], time.monotonic())
    annotations = api("GET", f"/api/v1/persistentvolumes/{volume}")["metadata"].get("annotations", {})
    return time.monotonic() >= asked_at + float(annotations.get(DETACH_SECONDS, 0))


def attach_or_detach(attachment: Json) -> None:
    path = f"{ATTACHMENTS}/{attachment['metadata']['name']}"
    node, volume = attachment["spec"]["nodeName"], attachment["spec"]["source"]["persistentVolumeName"]
    where = LAB / "disks" / node / volume
    holders = [each for each in LAB.glob(f"disks/*/{volume}") if os.path.ismount(each)]
    if "deletionTimestamp" in attachment["metadata"]:
        if not detach_is_due(attachment, volume):
            return
        if where in holders:
            cut_off(where)
            print("detached", volume, "from", node)
        api("PATCH", path, {"metadata": {"finalizers": None}})
    elif not attachment["status"]["attached"] and holders in ([], [where]):
        if api("PATCH", path, {"metadata": {"finalizers": [FINALIZER]}})["kind"] == "Status":
            return  # deleted meanwhile
        if not holders:
            mount(where)
            print("attached", volume, "to", node)
        api("PATCH", f"{path}/status", {"status": {"attached": True}})


while True:
    try:
        for item in api("GET", "/api/v1/persistentvolumeclaims?resourceVersion=0")["items"]:
            provision(item)
        for item in api("GET", ATTACHMENTS)["items"]:
            with locked():
                attach_or_detach(item)
    except (OSError, KeyError, ValueError, subprocess.CalledProcessError):
        traceback.print_exc()  # scenarios pause the API server on purpose
    time.sleep(0.5)
