import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from tgbench.nn.sparse import OneHotConvolution, SparseMatrix

DENSE = torch.tensor([[0, 2, 0, -1], [0, 0, 0, 0], [0.5, 3, 0, 0]])


def to_sparse_matrix(dense):
    return SparseMatrix(csr_array(dense.numpy()), torch.device("cpu"))


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-6), (torch.bfloat16, 0.05)])
def test_products_and_gradients_equal_dense_ones(precision, tolerance):
    torch.manual_seed(0)
    layer, upstream = OneHotConvolution(4, 5), torch.randn(3, 5)
    with torch.autocast("cpu", precision, enabled=precision != torch.float32):
        products = [to_sparse_matrix(DENSE) @ layer.weight, layer(to_sparse_matrix(DENSE))]
    for product in products:
        assert product.dtype == precision
        (gradient,) = torch.autograd.grad((product * upstream).sum(), layer.weight)
        torch.testing.assert_close(product.float(), DENSE @ layer.weight, atol=tolerance, rtol=0)
        torch.testing.assert_close(gradient, DENSE.T @ upstream, atol=tolerance, rtol=0)


def test_the_cached_product_is_updated_with_the_weights_and_the_matrix():
    layer, a = OneHotConvolution(4, 5), to_sparse_matrix(DENSE)
    layer(a)
    layer.load_state_dict({"weight": torch.ones(4, 5)})
    np.testing.assert_array_equal(layer(a)[:, 0].detach(), [1, 0, 3.5])
    np.testing.assert_array_equal(layer(to_sparse_matrix(2 * DENSE))[:, 0].detach(), [2, 0, 7])
