import pytest

import fastcrf


@pytest.fixture
def read(tmp_path):
    def run(content, name="corpus", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fastcrf.read_corpus(path, **options)

    return run
