import re
import runpy
from pathlib import Path

import pytest

from softsense.settings.config import load_config
from softsense.settings.reading import ReadSettings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_pages_match_the_code():
    for path, text in runpy.run_path(str(DOCS / "reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python docs/reference.py"


@pytest.mark.parametrize("command", ["inspect", "backtest", "fit", "predict"])
def test_every_command_that_reads_files_has_the_flags_that_errors_name(run, command):
    flags = set(re.findall(r"--[\w-]+", run(f"{command} --help").out))
    assert {f"--{key.replace('_', '-')}" for key in ReadSettings.model_fields} - flags == {"--sentinels"}


@pytest.mark.parametrize("page", ["configuration.md", "fleet.md"])
def test_the_example_configs_load(tmp_path, page):
    example = re.search("```toml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "c.toml").write_text(example, encoding="utf-8")
    config = load_config(tmp_path / "c.toml")
    assert all(job.process and job.sensor().target for job in config.members() or [config])
