"""The benchmark takes hours, so only its start is tested here."""

from tests.processes import python


def test_every_benchmark_is_imported_and_finds_its_fixtures():
    result = python("import pytest; raise SystemExit(pytest.main(['bench', '-q', '--setup-plan']))")
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
