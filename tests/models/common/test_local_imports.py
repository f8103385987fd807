"""A user's model that imports files beside it."""

import pytest

from tests.golden.planning import plan_config
from tgbench.errors import InputError
from tgbench.models.common import registry
from tgbench.pipeline.manifest import Manifest
from tgbench.steps.source_digest import hash_source, hash_user_model
from tgbench.studies.job_resources import JobSizer

MODEL = """
from tgbench.models.common.declaration import Card, ModelSettings
CARD = Card("Mine", "", ModelSettings)
def Classifier():
    {statement}
    return {expression}
"""
FILES = {
    "layers.py": "from blocks.dense import WIDTH",
    "blocks/__init__.py": "",
    "blocks/dense.py": "from .sizes import WIDTH",
    "blocks/sizes.py": "WIDTH = 1",
    "namespace/plain.py": "import layers\nWIDTH = layers.WIDTH",
    "unused.py": "this is not Python",
    "json.py": "raise RuntimeError",
    "yaml.py": "raise RuntimeError",
}


def write_model(directory, statement="import layers", expression="layers.WIDTH", name="mine.py"):
    for path, source in (FILES | {name: MODEL.format(statement=statement, expression=expression)}).items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(source)
    return str(directory / name)


def register_user_model(path):
    return registry.user_models[registry.register_model(path)]


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("import layers", "layers.WIDTH"),
        ("from . import layers", "layers.WIDTH"),
        ("import blocks.dense", "blocks.dense.WIDTH"),
        ("import blocks.dense as dense", "dense.WIDTH"),
        ("from namespace import plain", "plain.WIDTH"),
    ],
)
def test_an_edit_changes_the_digest_but_not_the_model_that_was_read(statement, expression, tmp_path):
    path = write_model(tmp_path, statement, expression)
    original = register_user_model(path)
    (tmp_path / "blocks/sizes.py").write_text("WIDTH = 1  # A comment.")
    assert hash_user_model(register_user_model(path)) == hash_user_model(original)
    (tmp_path / "blocks/sizes.py").write_text("WIDTH = 2")
    edited = register_user_model(path)
    assert hash_user_model(edited) != hash_user_model(original)
    assert (original.module.Classifier(), edited.module.Classifier()) == (1, 2)


def test_installed_modules_take_precedence_and_leave_the_digest_as_that_of_the_source(tmp_path):
    model = register_user_model(write_model(tmp_path, "import json, yaml", "json.dumps(yaml.safe_load('[1]'))"))
    assert model.module.Classifier() == "[1]"
    assert hash_user_model(model) == hash_source(model.source)


def test_the_digest_depends_on_neither_the_directory_nor_the_module_search_path(tmp_path, monkeypatch):
    digest = hash_user_model(register_user_model(write_model(tmp_path / "first")))
    path = write_model(tmp_path / "second")
    monkeypatch.syspath_prepend(tmp_path / "second")
    assert hash_user_model(register_user_model(path)) == digest


def test_a_job_imports_the_files_as_they_were_planned(tmp_path):
    plan = plan_config(run=["supervised"], datasets=["mr"], models=[write_model(tmp_path)], seeds=1)
    manifest = Manifest(Manifest.from_plan(plan, [], JobSizer(plan.config, 1)).content, tmp_path / "manifest.json")
    manifest.save()
    (tmp_path / "blocks/sizes.py").unlink()
    registry.user_models.clear()
    assert Manifest.load(manifest.path).load_plan().runs[0].key == plan.runs[0].key
    assert registry.user_models["mine"].module.Classifier() == 1


def test_a_syntax_error_names_the_imported_file(tmp_path):
    path = write_model(tmp_path)
    (tmp_path / "layers.py").write_text("def")
    with pytest.raises(InputError, match=r"Cannot import the model file .*mine.py. SyntaxError.*layers.py, line 1"):
        register_user_model(path)
