from ..io.conftest import saved, workbook  # noqa: F401
