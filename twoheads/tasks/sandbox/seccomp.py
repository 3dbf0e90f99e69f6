"""The system calls that a sandbox is refused, as a seccomp filter.

Resource limits count per process, and root is exempt from the one on processes. So there is only ever one
process, and no way to hold memory outside its address space.
"""

import errno
import struct

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}

# Numbers in the order of ARCHITECTURES.
CLONE, CLONE3 = (56, 220), 435
REFUSED = {
    "fork": (57, None),
    "vfork": (58, None),
    "unshare": (272, 97),
    "ptrace": (101, 117),
    "pidfd_getfd": (438, 438),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "fallocate": (285, 47),
    "io_uring_setup": (425, 425),
    "bpf": (321, 280),
    "syslog": (103, 116),
    # The user's keyring is not in any namespace.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_X32, _CLONE_THREAD = 0x40000000, 0x10000


def program(machine: str) -> bytes:
    """Classic BPF: each instruction is an operation, how many to skip if true and if false, and a value."""
    column = list(ARCHITECTURES).index(machine)
    refuse, allow = (_RETURN, 0, 0, _FAIL | errno.EPERM), (_RETURN, 0, 0, _ALLOW)
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, ARCHITECTURES[machine]), refuse]
    code += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), refuse]
    for numbers in REFUSED.values():
        if number := numbers[column]:
            code += [(_IF_EQUAL, 0, 1, number), refuse]
    # A filter cannot read clone3's flags. Told that there is no such call, libc uses clone.
    code += [(_IF_EQUAL, 0, 1, CLONE3), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    code += [(_IF_EQUAL, 0, 3, CLONE[column]), (_LOAD, 0, 0, _FIRST_ARGUMENT)]
    code += [(_IF_ANY_BIT, 1, 0, _CLONE_THREAD), refuse, allow]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)
