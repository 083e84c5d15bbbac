from pathlib import Path

import pytest
from transformers import AutoConfig, BertConfig


def test_parent_folder_is_refused():
    # A relative path, since some releases guess the type from any part of it, such as "t5" in TMPDIR.
    BertConfig().save_pretrained("run/checkpoint-500")
    with pytest.raises((OSError, ValueError), match=r"config\.json"):
        AutoConfig.from_pretrained("run")


def test_missing_folder_is_taken_for_a_name(tmp_path):
    with pytest.raises((OSError, ValueError)):
        AutoConfig.from_pretrained(str(tmp_path / "absent"), local_files_only=True)


def test_config_with_no_type_is_refused():
    Path("x").mkdir()
    Path("x/config.json").write_text('{"hidden_size": 24}')
    with pytest.raises(ValueError, match="model_type"):
        AutoConfig.from_pretrained("x")
    assert BertConfig.from_pretrained("x").hidden_size == 24


def test_workaround_give_the_folder_that_holds_it(tmp_path):
    BertConfig(hidden_size=24).save_pretrained(str(tmp_path / "checkpoint-500"))
    assert AutoConfig.from_pretrained(str(tmp_path / "checkpoint-500")).hidden_size == 24
