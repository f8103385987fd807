"""The golden cases lower the size thresholds, so their real values are pinned here."""

import ast
import re
from pathlib import Path

import pytest

import tgbench
from tests.golden.thresholds import LOWERED_VALUES, RESULT_THRESHOLDS, get_attribute

THRESHOLD_NAME = re.compile(r"(?=[A-Z_]+$)(MIN_.*|MAX_.*|.*_(SIZE|COUNT|THRESHOLD)|.*_PER_.*)")
# Patterns of `module:constant`, by the reason why no case lowers them.
EXEMPTIONS = {
    "toy inputs reach the real value": [
        r"features\.augmentation:(COPIES_PER_KIND|MIN_TYPO_WORD_LENGTH)",
        r"features\.onnx_bert:.*",
        r"graphs\.smoothing:MIN_COSINE",
        r"graphs\.topics:.*",
        r"models\.components\.cross_validation:FOLD_COUNT",
        r"models\.hgat:EXTRA_LOGIT_COUNT",
        r"training\.optimisers:MAX_GRADIENT_NORM",
    ],
    "it changes no prediction of a run": [
        r".*_(SECONDS|MEGABYTES)",
        r"features\.vectors:MIN_COVERAGE",
        r"models\.common\.sentences:MIN_TEXTS_FOR_LOOKUP",
        r"models\.common\.workload:.*",
        r"models\.dyngraph_bert:MAX_PLOTTED_TEXTS",
        r"training\.(allocator|checkpoint|cuda_streams|garbage_collection|gpu_lock|gradients|hardware):.*",
        r"training\.linear_heads:MAX_SPARSE_DENSITY",
    ],
    "it selects an input that is in the key": [r"models\.common\.encoder_choice:.*"],
}


@pytest.mark.parametrize("name", RESULT_THRESHOLDS)
def test_a_threshold_has_its_pinned_value(name):
    assert get_attribute(name) == RESULT_THRESHOLDS[name][0], (
        f"{name} changes results. Increment the revision of each model or step that uses it, then pin the new value."
    )


@pytest.fixture(scope="module")
def syntax_nodes():
    """Each module name and syntax node of the packages that compute a run."""
    root = Path(tgbench.__file__).parent
    return [
        (".".join(path.relative_to(root).with_suffix("").parts), node)
        for package in ("features", "graphs", "models", "training")
        for path in (root / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
    ]


def get_bounds(node):
    """Return the operands of `node` if it is a slice, a comparison, or a call of `min` or `max`."""
    match node:
        case ast.Slice() | ast.Compare() | ast.Call(func=ast.Name(id="min" | "max")):
            return ast.iter_child_nodes(node)
    return []


def test_no_size_limit_is_a_literal(syntax_nodes):
    assert [
        f"{module}, line {bound.lineno}"
        for module, node in syntax_nodes
        for bound in get_bounds(node)
        if isinstance(bound, ast.Constant) and isinstance(bound.value, int) and bound.value > 12
    ] == [], "Toy inputs may not reach these limits. Make each a constant, so that thresholds.py can lower it."


def test_every_threshold_is_lowered_or_exempt(syntax_nodes):
    names = {
        f"{module}:{node.id}"
        for module, node in syntax_nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and THRESHOLD_NAME.fullmatch(node.id)
    }
    exemption = re.compile("|".join(pattern for patterns in EXEMPTIONS.values() for pattern in patterns))
    assert "training.batching:BATCHES_PER_POOL" in names
    assert {name for name in names - LOWERED_VALUES.keys() if not exemption.fullmatch(name)} == set(), (
        "Add these constants to thresholds.py, or to EXEMPTIONS."
    )
