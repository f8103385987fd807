import sys

import pytest

from tgbench import cli


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Run `tgbench` in this process and in `tmp_path`, and return its standard output."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, expected_error=""):
        monkeypatch.setattr(sys, "argv", ["tgbench", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        if expected_error:
            assert expected_error in exit_info.value.code and "\n" not in exit_info.value.code
        else:
            assert not exit_info.value.code
        return capfd.readouterr().out

    return run_command


@pytest.fixture
def two_folds(monkeypatch):
    monkeypatch.setattr("tgbench.toolkit.comparison.workflow.FOLD_COUNT", 2)
    monkeypatch.setattr("tgbench.toolkit.comparison.workflow.MIN_TEXT_COUNT_WITHOUT_REPEAT", 0)
