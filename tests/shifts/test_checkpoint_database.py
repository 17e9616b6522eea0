import sqlite3
from contextlib import closing

import pytest

import surefoot as sf


def test_database_of_the_user_is_left_unchanged(tmp_path):
    path = tmp_path / "cells.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table batteries (voltage real)")
    contents = path.read_bytes()
    with pytest.raises(sf.InputError, match="did not write"):
        sf.sweep(abs, [1], workers=1, checkpoint=tmp_path)
    assert path.read_bytes() == contents
