"""A FUSE view of a folder, which treats stacktap as its input says.

usage: stalling_fs.py FOLDER MOUNT_POINT

A line of input is "stall", "slow" or "refuse" and the operations concerned; "go" ends all three.
Other processes are always answered. stacktap's reads bypass the cache, so that each waits here, in
the way that no signal ends.
"""
import errno
import os
import sys
import threading
import time
from pathlib import Path

import fusepy

DELAY = 0.02
FIELDS = ("st_mode", "st_size", "st_uid", "st_gid", "st_nlink", "st_mtime", "st_ctime", "st_ino")


def is_stacktap():
    try:
        return Path(f"/proc/{fusepy.fuse_get_context()[2]}/comm").read_text().startswith("stacktap")
    except OSError:
        return False


class View(fusepy.Operations):
    def __init__(self, folder):
        self.folder = folder
        self.changed = threading.Condition()
        self.manner, self.operations = "go", []

    def init(self, path):
        threading.Thread(target=self.follow_input, daemon=True).start()
        print("ready", flush=True)

    def follow_input(self):
        for line in sys.stdin:
            with self.changed:
                self.manner, *self.operations = line.split()
                self.changed.notify_all()
            print("done", flush=True)

    def __call__(self, operation, path, *arguments):
        if operation in self.operations and is_stacktap():
            if self.manner == "refuse":
                raise fusepy.FuseOSError(errno.EIO)
            time.sleep(DELAY)
            with self.changed:
                self.changed.wait_for(lambda: self.manner != "stall")
        return super().__call__(operation, self.folder + path, *arguments)

    def getattr(self, path, handle=None):
        status = os.lstat(path)
        return {field: getattr(status, field) for field in FIELDS}

    def readdir(self, path, handle):
        return os.listdir(path)

    def readlink(self, path):
        return os.readlink(path)

    def open(self, path, info):
        info.fh = os.open(path, os.O_RDONLY)
        info.keep_cache = True
        info.direct_io = is_stacktap()
        return 0

    def read(self, path, size, offset, info):
        return os.pread(info.fh, size, offset)

    def create(self, path, mode, info):
        info.fh = os.open(path, info.flags, mode)
        return 0

    def write(self, path, data, offset, info):
        return os.pwrite(info.fh, data, offset)

    def rename(self, path, name):
        os.rename(path, self.folder + name)

    def unlink(self, path):
        os.unlink(path)

    def release(self, path, info):
        os.close(info.fh)


fusepy.FUSE(View(sys.argv[1]), sys.argv[2], raw_fi=True, foreground=True, use_ino=True,
            attr_timeout=0)
