"""The commands of the walkthrough in docs/guides/classify-your-data.md, with a tiny encoder and two folds."""

import io
import re
import shlex
import shutil
import subprocess

import pandas as pd

from tgbench.files import get_resource_path


def list_commands():
    page = get_resource_path("docs/guides/classify-your-data.md").read_text(encoding="utf-8")
    section = page.partition("## The loop, on the demo corpus")[2].partition("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).splitlines()


def edit_labels(path):
    """Copy `suggested` to `label` in the CSV at `path`, or else fill `label` with one class. Return the row count."""
    rows = pd.read_csv(path, dtype=str)
    rows.assign(label=rows.get("suggested", "billing")).to_csv(path, index=False)
    return len(rows)


def test_the_walkthrough_runs_from_suggest_to_predict(run_command, two_folds, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("tgbench.models.common.encoder_choice.choose_encoder", lambda texts: str(tiny_encoder))
    shutil.copytree(get_resource_path("resources/demo"), tmp_path / "resources/demo")
    outputs, edited_counts = [], []
    for command in list_commands():
        program, *arguments = shlex.split(command)
        if program != "tgbench":
            subprocess.run(command, shell=True, check=True)
            continue
        if arguments[0] == "merge-labels":
            edited_counts.append(edit_labels(arguments[2]))
        outputs.append(run_command(*arguments))
    _, first_merge, comparison, second_merge, _, evaluation, predictions = outputs

    assert "Labels added: 20. Labels changed: 0." in first_merge
    assert "Chosen model" in comparison
    assert edited_counts[1] and f"Labels added: 0. Labels changed: {edited_counts[1]}." in second_merge
    is_labelled = pd.read_csv("resources/demo/support_messages.csv")["label"].notna()
    assert f"Accuracy on {is_labelled[450:].sum()} rows" in evaluation
    assert f"trained on: {is_labelled[:450].sum()}. They are left out" in evaluation
    table = pd.read_csv(io.StringIO(predictions))
    assert table["predicted"].isna().equals(table["confidence"] < 0.8)
    assert table[["top_2_label", "out_of_scope"]].notna().all(axis=None)
    assert pd.read_csv("round2.csv")["label"][table["nearest_1_row"] - 2].notna().all()
