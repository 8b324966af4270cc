import pytest

from psycat.study import workers


@pytest.fixture
def started(monkeypatch):
    """The (condition, replication) of each cell that is run in this process."""
    cells, run_task = [], workers.run_task

    def counting(task):
        cells.extend((position, task.replication) for position in task.positions)
        return run_task(task)

    monkeypatch.setattr(workers, "run_task", counting)
    return cells
