"""TextGraphBench: benchmarks of graph-based text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tgbench.models.common.graph import GraphModel
    from tgbench.studies.graph_loading import load_graphs
    from tgbench.toolkit.classifier import TextClassifier, load
    from tgbench.toolkit.evaluation.model_evaluation import evaluate
    from tgbench.toolkit.evaluation.scores import Evaluation
    from tgbench.toolkit.labelling.label_issues import find_label_issues
    from tgbench.toolkit.labelling.suggestion import suggest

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
    "Evaluation": "tgbench.toolkit.evaluation.scores",
    "GraphModel": "tgbench.models.common.graph",
    "TextClassifier": "tgbench.toolkit.classifier",
    "evaluate": "tgbench.toolkit.evaluation.model_evaluation",
    "find_label_issues": "tgbench.toolkit.labelling.label_issues",
    "load": "tgbench.toolkit.classifier",
    "load_graphs": "tgbench.studies.graph_loading",
    "suggest": "tgbench.toolkit.labelling.suggestion",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that the planner and the command line start without scikit-learn and torch.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'tgbench' has no attribute {name!r}")
