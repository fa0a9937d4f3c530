"""The base classes of small objects, such as needs and the nodes of a query. They are quick to define and to make."""

from dataclasses import make_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct


@cache
def _dataclass_like(record_class: "type[Record]") -> type:
    return make_dataclass(record_class.__name__, record_class.__struct_fields__, repr=False)


class _DataclassAttribute:
    """Gives a record class an attribute of a dataclass with the same fields, which is made when it is first needed."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: "type[Record]") -> Any:
        return getattr(_dataclass_like(owner), self._name)


class Record(Struct):
    """Like a dataclass with slots, but its constructor is written in C, and defining the class compiles no code.

    Options go in the class statement, as in `class Output(Record, eq=False)`, and a default factory is given with
    `msgspec.field`. `dataclasses.replace` and `dataclasses.fields` work on a record, as type checkers expect.
    """

    if not TYPE_CHECKING:
        __dataclass_fields__ = _DataclassAttribute()
        __dataclass_params__ = _DataclassAttribute()


class FrozenRecord(Struct, frozen=True):
    """A `Record` that is immutable and hashable. For type checkers, a subclass must say `frozen=True` again."""

    if not TYPE_CHECKING:
        __dataclass_fields__ = _DataclassAttribute()
        __dataclass_params__ = _DataclassAttribute()
