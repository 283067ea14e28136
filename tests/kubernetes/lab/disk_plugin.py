"""The node's side of the lab's CSI drivers: registers with kubelet and mounts volumes into pods.

The few messages needed hold only short strings, so they are encoded here and not generated.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc

Fields = dict[int, bytes]
Method = Callable[[Fields], bytes | None]

NODE = sys.argv[1]
REGISTRY = "/var/lib/kubelet/plugins_registry"
KINDS_BY_DRIVER = {"exclusive.lab": "exclusive", "rbd.csi.ceph.com.lab": "exclusive", "shared.lab": "shared"}


def encode(*strings: str) -> bytes:
    """A protobuf message whose fields 1, 2, ... are these strings, each under 128 bytes."""
    return b"".join(bytes([number << 3 | 2, len(text)]) + text.encode() for number, text in enumerate(strings, 1))


def decode(message: bytes) -> Fields:
    """The length-delimited fields of a protobuf message, by number."""
    stream, fields = iter(message), {}

    def varint(byte: int) -> int:
        return byte if byte < 0x80 else byte & 0x7F | varint(next(stream)) << 7

    for byte in stream:
        key, value = varint(byte), varint(next(stream))
        if key & 7 == 2:
            fields[key >> 3] = bytes(next(stream) for _ in range(value))
    return fields


def serve(driver: str, kind: str) -> grpc.Server:
    path = f"{REGISTRY}/{driver}.sock"

    def publish(request: Fields) -> None:
        source, target = f"/disks/{kind}/{request[1].decode()}", request[4].decode()
        if not os.path.ismount(source):
            raise FileNotFoundError(f"{source} is not attached to {NODE}")
        os.makedirs(target, exist_ok=True)
        if not os.path.ismount(target):
            subprocess.run(["mount", "--bind", source, target], check=True)

    def unpublish(request: Fields) -> None:
        target = request[2].decode()
        # A real unmount flushes. Both commands may fail on a disk that has been pulled.
        subprocess.run(["sync", "--file-system", target], check=False)
        subprocess.run(["umount", target], check=False)
        if os.path.exists(target):
            os.rmdir(target)

    def service(name: str, **methods: Method) -> grpc.GenericRpcHandler:
        def handler(method: Method) -> grpc.RpcMethodHandler:
            return grpc.unary_unary_rpc_method_handler(lambda request, _: method(decode(request)) or b"")

        return grpc.method_handlers_generic_handler(name, {key: handler(each) for key, each in methods.items()})

    registration = service(
        "pluginregistration.Registration",
        GetInfo=lambda _: encode("CSIPlugin", driver, path, "1.0.0"),
        NotifyRegistrationStatus=lambda _: None,
    )
    node = service(
        "csi.v1.Node",
        NodeGetInfo=lambda _: encode(NODE),
        NodeGetCapabilities=lambda _: None,
        NodePublishVolume=publish,
        NodeUnpublishVolume=unpublish,
    )
    server = grpc.server(ThreadPoolExecutor(4), [registration, node])
    server.add_insecure_port(f"unix://{path}")
    server.start()
    return server


os.makedirs(REGISTRY, exist_ok=True)
for running in [serve(driver, kind) for driver, kind in KINDS_BY_DRIVER.items()]:
    running.wait_for_termination()
