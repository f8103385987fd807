"""TextGraphBench: benchmarks of graph-based text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tgbench.analysis.evaluation import Evaluation
    from tgbench.analysis.label_issues import find_label_issues
    from tgbench.classifier import TextClassifier, load
    from tgbench.graph_loading import load_graphs
    from tgbench.model_evaluation import evaluate
    from tgbench.models.common.graph import GraphModel
    from tgbench.suggestion import suggest

__all__ = [
    "Evaluation",
    "GraphModel",
    "TextClassifier",
    "evaluate",
    "find_label_issues",
    "load",
    "load_graphs",
    "suggest",
]
_MODULES = {
    "Evaluation": "tgbench.analysis.evaluation",
    "GraphModel": "tgbench.models.common.graph",
    "TextClassifier": "tgbench.classifier",
    "evaluate": "tgbench.model_evaluation",
    "find_label_issues": "tgbench.analysis.label_issues",
    "load": "tgbench.classifier",
    "load_graphs": "tgbench.graph_loading",
    "suggest": "tgbench.suggestion",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that the planner and the command line start without scikit-learn and torch.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'tgbench' has no attribute {name!r}")
