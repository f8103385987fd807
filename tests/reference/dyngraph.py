"""DynGraph-BERT's graph as a whole dense matrix, built link by link."""

import torch
from torch.nn import functional as F


def find_edges(points, point, own_index, k, threshold):
    similarity = {node: (1 + F.cosine_similarity(other, point, dim=0).item()) / 2 for node, other in enumerate(points)}
    nearest = sorted(set(similarity) - {own_index}, key=similarity.get, reverse=True)[:k]
    return {node: similarity[node] for node in nearest if similarity[node] > threshold}


def build_whole_graph(points, point, own_index, k, threshold):
    """Â of the points, with `point` attached as the last node."""
    a = torch.eye(len(points) + 1)
    for node, (vector, node_index) in enumerate(zip([*points, point], [*range(len(points)), own_index], strict=True)):
        for other, weight in find_edges(points, vector, node_index, k, threshold).items():
            a[node, other] = a[other, node] = weight
    return normalise_adjacency(a)


def build_released_graph(points, point, k, threshold):
    """`build_whole_graph` by the rules of the authors' code."""
    a = torch.eye(len(points) + 1)
    for node, vector in enumerate([*points, point]):
        cosines = F.cosine_similarity(points, vector[None])
        nearest = cosines.argsort(descending=True).tolist()
        selected = nearest[:k] if node == len(points) else [i for i in nearest[: 2 * k] if i != node][: k + 1]
        for other in selected:
            if (weight := 1 - 2 * (1 - cosines[other].item()) ** 2) > threshold:
                a[node, other] += weight
                a[other, node] += weight
    return normalise_adjacency(a)


def normalise_adjacency(a):
    scale = torch.diag(a.sum(dim=1) ** -0.5)
    return scale @ a @ scale
