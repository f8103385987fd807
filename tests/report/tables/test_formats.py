from tgbench.report.tables.latex import format_latex, format_tabular
from tgbench.report.tables.markdown import format_markdown
from tgbench.report.tables.table import Block, Bold, Table, drop_constant_columns


def test_special_characters_are_escaped():
    table = Table("T", [Block("cells", "", ["a"], [[r"<b>|*x* 5% \input{y}"], [Bold("α ≈ 1 ± 2")]])], [])
    assert r"\<b\>\|\*x\* 5% \\input{y}" in format_markdown(table)
    assert "**α ≈ 1 ± 2**" in format_markdown(table)
    assert r"\textless{}b\textgreater{}\textbar{}{*}x{*} 5\% \textbackslash{}input\{y\}" in format_latex("t", table)
    assert r"\textbf{$\alpha$ $\approx$ 1 $\pm$ 2}" in format_latex("t", table)


def test_a_labelled_float_wraps_the_bare_tabular_of_a_metric():
    blocks = [
        Block("accuracy", "Accuracy", ["Model", "MR", "R8"], [["A", "1", "2"]], caption="Of 3 seeds."),
        Block("accuracy", "Accuracy", ["Model", "SMS"], [["A", "3"]]),
    ]
    tabular, text = format_tabular(blocks), format_latex("study", Table("Title", blocks, []))
    assert tabular.startswith(r"\begin{tabular}{lrr}")
    assert r"A & 3 &  \\" in tabular
    assert tabular in text
    assert "\\caption{Title. Accuracy. Of 3 seeds.}\n\\label{tab:study-accuracy}" in text


def test_a_long_wide_block_continues_in_further_two_column_floats():
    block = Block("rows", "", ["a", "b"], [[f"{index:040}", "x" * 40] for index in range(60)])
    text = format_latex("t", Table("T", [block], []))
    assert text.count(r"\begin{table*}") == 2
    assert r"\label{tab:t-rows-2}" in text
    assert text.count("x" * 40) == 60


def test_constant_columns_move_to_the_caption():
    block = Block("", "", ["Model", "Split", "Note", "Score"], [["A", "folds", "", "1"], ["B", "folds", "", "1"]], 3)
    expected = Block("", "", ["Model", "Score"], [["A", "1"], ["B", "1"]], 1, "Split: folds.")
    assert drop_constant_columns(block, ["Split"]) == expected


def test_means_are_split_at_the_decimal_point_and_deviations_are_padded():
    rows = [["A", Bold("91.50 ± 0.25")], ["B", "≈ 9.50* ± 10.25 (2)"], ["C", "not run"]]
    tabular = format_tabular([Block("accuracy", "", ["Model", "F1"], rows, column_groups=["", "MR"])])
    assert r"\cmidrule(lr){2-4}" in tabular
    assert r"A & \textbf{91} & \textbf{.50} & \,$\pm$\,\phantom{0}0.25 \\" in tabular
    assert r"B & $\approx$ 9 & .50{*} & \,$\pm$\,10.25~(2) \\" in tabular
    assert r"C & \multicolumn{3}{c}{not run} \\" in tabular
