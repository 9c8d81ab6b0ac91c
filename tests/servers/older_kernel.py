"""Runs a command where every answer to a seccomp notification is invalid, as one that continues is before Linux 5.5."""

import ctypes
import errno
import os
import platform
import struct
import sys

IOCTL, NOTIF_SEND = {"x86_64": 16, "aarch64": 29}[platform.machine()], 0xC0182101
LOAD, IF_EQUAL, RETURN, ERRNO, ALLOW = 0x20, 0x15, 0x06, 0x5_0000, 0x7FFF_0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

steps = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 3, IOCTL),
    (LOAD, 0, 0, 24),
    (IF_EQUAL, 0, 1, NOTIF_SEND),
    (RETURN, 0, 0, ERRNO | errno.EINVAL),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
