"""Gives a new network namespace its loopback and one other address, then runs a command."""

import fcntl
import os
import socket
import struct
import sys

SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1

with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    address = socket.inet_aton(sys.argv[1])
    fcntl.ioctl(handle, SET_ADDRESS, struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, address))
os.execvp(sys.argv[2], sys.argv[2:])
