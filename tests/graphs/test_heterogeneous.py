import numpy as np
from scipy.sparse import csr_array

from tgbench.graphs.heterogeneous import add_reverse_edges, drop_edges, restrict_to_receptive_field


def test_a_receptive_field_contains_exactly_the_reachable_nodes():
    # A chain: document 0, word 0, document 1, word 1, document 2, word 2, document 3.
    chain = csr_array(np.array([[1, 0, 0], [2, 3, 0], [0, 4, 5], [0, 0, 6]], dtype=np.float32))
    field = restrict_to_receptive_field(add_reverse_edges("document", "word", chain), np.array([3]), layer_count=2)
    assert {node_type: nodes.tolist() for node_type, nodes in field.nodes.items()} == {"document": [3, 2], "word": [2]}
    assert [{types: block.toarray().tolist() for types, block in layer.items()} for layer in field.layers] == [
        {("document", "word"): [[6]], ("word", "document"): [[6, 5]]},
        {("document", "word"): [[6]]},
    ]


def test_dropping_edges_does_not_modify_the_input():
    graph = add_reverse_edges("document", "word", csr_array(np.ones((50, 40), dtype=np.float32)))
    subgraph = drop_edges(graph, 0.2, np.random.default_rng(0))
    assert all(1540 < block.nnz < 1660 for block in subgraph.values())
    assert all(block.sum() == 2000 for block in graph.values())
