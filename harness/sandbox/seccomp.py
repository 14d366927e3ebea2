"""The system call filter of the bubblewrap sandbox, as a classic BPF program.

A resource limit applies to one process's address space. The filter denies new processes and shared
memory, which would evade that limit, and sockets, which could reach a Unix socket in a mounted
directory. Threads are allowed.
"""

import errno
import platform
import struct
from typing import NamedTuple

from harness.sandbox.protocol import SandboxError


class _Architecture(NamedTuple):
    audit_id: int
    clone_number: int
    denied_numbers: dict[str, int]


_ARCHITECTURES = {
    "x86_64": _Architecture(
        0xC000003E, 56, {"fork": 57, "vfork": 58, "socket": 41, "shmget": 29, "memfd_create": 319}
    ),
    "aarch64": _Architecture(0xC00000B7, 220, {"socket": 198, "shmget": 194, "memfd_create": 279}),
}
# These have the same number on both architectures. Without `clone3`, whose flags a filter cannot
# read, the C library creates threads with `clone`.
_UNSUPPORTED_NUMBERS = {"io_uring_setup": 425, "clone3": 435, "memfd_secret": 447}
_X32_ABI_BIT = 0x40000000
_CLONE_THREAD = 0x10000

# Offsets in `struct seccomp_data`.
_NUMBER_OFFSET = 0
_ARCHITECTURE_OFFSET = 4
_FIRST_ARGUMENT_OFFSET = 16

_LOAD_WORD = 0x20
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_BITS_SET = 0x45
_RETURN = 0x06

_ALLOW = 0x7FFF0000
_DENY = 0x00050000 | errno.EPERM
_UNSUPPORTED = 0x00050000 | errno.ENOSYS


def _encode_instruction(opcode: int, value: int, true_skip: int = 0, false_skip: int = 0) -> bytes:
    return struct.pack("=HBBI", opcode, true_skip, false_skip, value)


def _encode_return_if(condition: int, value: int, action: int) -> bytes:
    jump = _encode_instruction(condition, value, false_skip=1)
    return jump + _encode_instruction(_RETURN, action)


def _encode_return_unless_equal(value: int, action: int) -> bytes:
    jump = _encode_instruction(_JUMP_IF_EQUAL, value, true_skip=1)
    return jump + _encode_instruction(_RETURN, action)


def build_seccomp_filter() -> bytes:
    """Return the filter for this machine, in the format of `bwrap --seccomp`."""
    architecture = _ARCHITECTURES.get(platform.machine())
    if architecture is None:
        raise SandboxError(f"it supports {' and '.join(_ARCHITECTURES)}, not {platform.machine()}")
    instructions = [
        _encode_instruction(_LOAD_WORD, _ARCHITECTURE_OFFSET),
        _encode_return_unless_equal(architecture.audit_id, _DENY),
        _encode_instruction(_LOAD_WORD, _NUMBER_OFFSET),
        _encode_return_if(_JUMP_IF_BITS_SET, _X32_ABI_BIT, _DENY),
    ]
    for number in architecture.denied_numbers.values():
        instructions.append(_encode_return_if(_JUMP_IF_EQUAL, number, _DENY))
    for number in _UNSUPPORTED_NUMBERS.values():
        instructions.append(_encode_return_if(_JUMP_IF_EQUAL, number, _UNSUPPORTED))
    instructions += [
        _encode_return_unless_equal(architecture.clone_number, _ALLOW),
        _encode_instruction(_LOAD_WORD, _FIRST_ARGUMENT_OFFSET),
        _encode_return_if(_JUMP_IF_BITS_SET, _CLONE_THREAD, _ALLOW),
        _encode_instruction(_RETURN, _DENY),
    ]
    return b"".join(instructions)
