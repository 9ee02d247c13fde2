"""What every long-running process does first, before it imports a numerical library."""

import os
import tempfile

from app.engine.threads import use_one_thread
from app.installation import SCRATCH_FOLDER
from app.serving.logs import log_as_json
from app.settings import Settings


def prepare_process(settings: Settings) -> None:
    # Requests and jobs already fill the cores, and a process with a thread pool is unsafe to fork.
    use_one_thread()
    os.umask(0o077)
    # An upload on its way in is patient data too, so it stays on the data directory's disk.
    scratch = settings.data_path / SCRATCH_FOLDER
    scratch.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(scratch)
    log_as_json()
