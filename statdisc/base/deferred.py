"""Lazy collections, which spare a wide design from building all its terms and columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


class Deferred(Sequence[Item]):
    """The `length` items that `make` builds on first use. It equals, and pickles as, a tuple."""

    def __init__(self, length: int, make: Callable[[], Sequence[Item]]) -> None:
        self._length, self._make = length, make
        self._made: tuple[Item, ...] | None = None

    @property
    def _items(self) -> tuple[Item, ...]:
        if self._made is None:
            self._made = tuple(self._make())
        return self._made

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, place: Any) -> Any:
        return self._items[place]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __eq__(self, other: object) -> bool:
        return self._items == (other._items if isinstance(other, Deferred) else other)

    def __hash__(self) -> int:
        return hash(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._items,)


class Named(Deferred[Item]):
    """Deferred items whose `names` can be read without building them."""

    def __init__(self, names: Sequence[str], make: Callable[[], Sequence[Item]]) -> None:
        super().__init__(len(names), make)
        self.names = names


class Numbered(Mapping[int, Item]):
    """``dict(enumerate(items))``, without building deferred items."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> Item:
        if not 0 <= number < len(self._items):
            raise KeyError(number)
        return self._items[number]

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self._items)))
