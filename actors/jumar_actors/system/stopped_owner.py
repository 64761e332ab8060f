"""An owner that is alive but stopped, as by Ctrl-Z. It holds its Deliveries, and hears nothing."""

from contextlib import suppress

import psutil


def wake(owner: str) -> int | None:
    """Blocking. Gives its pid if it was stopped."""
    with suppress(psutil.Error, ValueError):
        process = psutil.Process(pid := int(owner.partition("-")[0]))
        is_stopped = process.status() == psutil.STATUS_STOPPED
        # The pid alone may be that of another process, if a container shares the home.
        if is_stopped and any(file.path.endswith(f"/{owner}.lock") for file in process.open_files()):
            process.resume()
            return pid
    return None
