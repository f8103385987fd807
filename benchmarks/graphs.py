"""The time and memory of building graphs on DBLP, beside TextGCN's own builder."""

import tracemalloc
from dataclasses import replace
from functools import partial
from itertools import pairwise

from benchmarks.data import CONFIG, WORKSPACE
from benchmarks.measure import measure_cpu_seconds
from tgbench.corpus.documents import Documents
from tgbench.features.vocabulary import build_vocabulary
from tgbench.graphs import word_document
from tgbench.graphs.construction import build_graph
from tgbench.graphs.controls import apply_edge_control
from tgbench.graphs.kinds import create_graph_spec
from tgbench.steps.corpus import read_column, read_documents
from tgbench.studies.step_factory import StepFactory


def load_documents() -> Documents:
    """Return all of DBLP, with a chain of edges through each title in place of its parse."""
    words = StepFactory(CONFIG).create_filtered_words(CONFIG.known_datasets["dblp"], None)
    WORKSPACE.ensure_output(words)
    documents = read_documents(
        WORKSPACE, read_column(WORKSPACE.ensure_output(words.tokens.corpus), "text"), words, None, None
    )
    return replace(documents, dependencies=[list(pairwise(title)) for title in documents.words])


def build_textgcn_graph(documents: Documents) -> None:
    tokens = word_document.TokenisedCorpus.from_texts(documents.words, build_vocabulary(documents.words))
    tf_idf = word_document.compute_tf_idf(word_document.count_terms(tokens))
    word_document.build_corpus_adjacency(tf_idf, word_document.compute_positive_pmi(tokens, 20))


def main() -> None:
    documents = load_documents()
    actions = {"TextGCN": partial(build_textgcn_graph, documents)} | {
        kind: partial(build_graph, documents, create_graph_spec(kind, None, None, 400), 0)
        for kind in ("word_document", "window", "dependency")
    }
    for name, action in actions.items():
        seconds = measure_cpu_seconds(action)
        tracemalloc.start()
        action()
        print(f"{name}: {seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()
    rewire = partial(apply_edge_control, actions["window"](), "rewired", documents.texts, 0)
    print(f"Rewiring the window graphs: {measure_cpu_seconds(rewire):.2f} s")


if __name__ == "__main__":
    main()
