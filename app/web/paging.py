"""Long lists, a page at a time."""

from dataclasses import dataclass, replace

from flask import request, url_for


@dataclass(frozen=True)
class Page:
    number: int
    size: int
    total: int

    @classmethod
    def requested(cls, total: int, size: int = 50, *, holding: int = 0) -> "Page":
        """The page that the address asks for, or the nearest one that exists.

        Where it asks for none, the page `holding` the item at that index.
        """
        return cls(request.args.get("page", 1 + holding // size, type=int), size, total).nearest()

    def nearest(self) -> "Page":
        return replace(self, number=min(max(self.number, 1), self.last))

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)


def url_with(**changes: object) -> str:
    """This page's address with some query arguments changed; None removes one."""
    # url_for gives its own meaning to names such as _external, so a visitor must not set them.
    kept = {name: value for name, value in request.args.items() if name[:1] != "_"}
    kept.pop("endpoint", None)
    return url_for(request.endpoint or "", **{**kept, **changes, **(request.view_args or {})})
