"""The largest input that is read."""

from dataclasses import dataclass

from app.engine.errors import InputError

MEGABYTE = 1_000_000
_NONE = 2**60


@dataclass(frozen=True, kw_only=True)
class Limits:
    file_bytes: int = 500 * MEGABYTE
    unpacked_bytes: int = 500 * MEGABYTE
    rows: int = 5_000_000
    columns: int = 2_000
    cells: int = 150_000_000
    workbook_cells: int = 20_000_000  # A workbook is unpacked whole, at about 100 bytes a cell.
    on_disk: bool = False  # Keep the cells in scratch files, which memory does not bound.

    def check_file(self, size: int) -> None:
        if size > self.file_bytes:
            raise _beyond("The file is larger than", f"{self.file_bytes / MEGABYTE:g} MB")

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise _beyond("The file unpacks to more than", f"{self.unpacked_bytes / MEGABYTE:g} MB")

    def check_shape(self, rows: int, columns: int, held: int | None = None) -> None:
        """`rows` counts the rows below the first, which is usually the header.

        `held` counts the cells that are kept, where sparse columns make them fewer.
        """
        if columns > self.columns:
            raise _beyond("The table is wider than", f"{self.columns:,} columns")
        if rows > self.rows:
            raise _beyond("The table is longer than", f"{self.rows:,} rows")
        if (rows * columns if held is None else held) > self.cells:
            raise _beyond("The table is larger than", f"{self.cells:,} cells")

    def check_expansion(self, cells: int) -> None:
        """For work that needs the blank cells of a sparse table too."""
        if cells > self.cells:
            raise _beyond("With its blank cells, the table is larger than", f"{self.cells:,} cells")

    def check_workbook(self, cells: int) -> None:
        if cells > self.workbook_cells:
            raise _beyond("The workbook spans more than", f"{self.workbook_cells:,} cells")


DEFAULT_LIMITS = Limits()
CLUSTER_LIMITS = Limits(
    file_bytes=_NONE, unpacked_bytes=_NONE, rows=_NONE, cells=_NONE, on_disk=True
)


def _beyond(what: str, limit: str) -> InputError:
    return InputError(f"{what} the limit of {limit}: split it into smaller files.")
