"""Work and results, wrapped so that Dask can neither log a patient's value nor leave one on disk.

Dask logs a failed task's arguments and error, and writes results to disk when memory is short,
where a killed worker leaves them. So a parcel shows nothing, an error travels as a result, and a
result is encrypted. Its key stays in memory with the task, which Dask never writes out.
"""

import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import pyarrow as pa
from cryptography.fernet import Fernet


class WorkerTracebackError(Exception):
    """Where on the worker an error arose."""


@dataclass(frozen=True, repr=False, eq=False)
class Parcel:
    function: bytes
    part: bytes
    key: bytes = field(default_factory=Fernet.generate_key)

    def open(self, reply: bytes) -> Any:
        """The result that `work` returned, or its error raised anew."""
        result, error, place = pickle.loads(Fernet(self.key).decrypt(reply))
        if error is not None:
            raise error from WorkerTracebackError(place)
        return result


def work(parcel: Parcel) -> bytes:
    """All that a worker runs."""
    try:
        function: Callable[[Any], Any] = pickle.loads(parcel.function)
        reply = pack((function(pickle.loads(parcel.part)), None, ""))
    except Exception as error:
        reply = pack((None, error, "".join(traceback.format_tb(error.__traceback__))))
    return Fernet(parcel.key).encrypt(reply)


def pack(thing: object) -> bytes:
    packed = BytesIO()
    _Packer(packed, pickle.HIGHEST_PROTOCOL).dump(thing)
    return packed.getvalue()


class _Packer(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        # Arrow's own pickle of a slice holds every row of the table that it was cut from.
        if not isinstance(thing, pa.Table):
            return NotImplemented
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(sink, thing.schema, options=options) as writer:
            writer.write_table(thing)
        return _read_table, (sink.getvalue(),)


def _read_table(stream: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()
