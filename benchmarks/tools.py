"""Functions for `run.python`."""

import time


def nothing():
    return None


def clock():
    return time.time()


def hang(**args):
    time.sleep(3600)
