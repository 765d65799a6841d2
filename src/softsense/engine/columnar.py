"""Small tables of arrays, for code in which pandas would cost more than the work."""

from typing import Any, ClassVar, Self

import numpy as np


class Columnar:
    """For a dataclass whose fields are arrays of one length, or None. Its rows can be picked and joined."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: slice | np.typing.NDArray[np.int64 | np.bool_]) -> Self:
        return type(self)(*(None if column is None else column[rows] for column in self._columns()))

    def __add__(self, other: Self) -> Self:
        """These rows, then those of `other`, which may have more columns."""
        return type(self)(*map(np.concatenate, zip(self._columns(), other._columns(), strict=False)))

    def _columns(self) -> list[Any]:
        return [getattr(self, name) for name in self.__dataclass_fields__]
