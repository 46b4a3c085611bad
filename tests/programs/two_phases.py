"""Computes and then sleeps, for other profilers to record. Its calls are on known lines."""
import time
import zlib


class Job:
    def compute(self):
        while time.process_time() < 0.4:
            zlib.compress(bytes(range(256)) * 200)

    def rest(self):
        time.sleep(0.3)


Job().compute()
Job().rest()
