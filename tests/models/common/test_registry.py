import subprocess
import sys

IMPORT_EVERY_MODEL = """
import sys
from tgbench.models.common import registry
for name in registry.BUILT_IN_MODELS:
    registry.get_card(name)
print(*sys.modules)
"""


def test_reading_the_cards_imports_no_library_that_only_training_needs():
    module_names = subprocess.check_output([sys.executable, "-c", IMPORT_EVERY_MODEL], text=True).split()
    assert "tgbench.models.gnn" in module_names
    assert not {"transformers", "torch_geometric", "torch._dynamo", "spacy", "nltk", "faiss"} & set(module_names)
