"""The types of the public functions' arguments."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

#: An item's, examinee's, attribute's or group's name.
Label: TypeAlias = Hashable
Labels: TypeAlias = Iterable[Hashable]
#: One value for all, a sequence in order, or a Series or mapping by label.
ByLabel: TypeAlias = ArrayLike | pd.Series | Mapping[Any, Any]
#: Rows and columns, matched by label if they have labels and otherwise by position.
Matrix: TypeAlias = ArrayLike | pd.DataFrame
#: Examinees x items, a Series by (examinee, item), or one examinee's answers by item.
Answers: TypeAlias = ArrayLike | pd.DataFrame | pd.Series | Mapping[Any, Any]
