import json
import time


def report(name, value, unit, **about):
    print(json.dumps({"name": name, "value": round(value, 2), "unit": unit, **about}), flush=True)


def milliseconds(action, *args, **kwargs):
    start = time.perf_counter()
    action(*args, **kwargs)
    return (time.perf_counter() - start) * 1000
