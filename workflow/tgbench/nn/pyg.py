"""The classes that the package uses from PyTorch Geometric.

The planner imports every model, and this library takes seconds to import. So a module that a model imports must
import this one inside its functions.
"""

import warnings

# On import it compiles two classes with a compiler that torch has deprecated.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from torch_geometric.data import Batch, Data, Dataset, HeteroData
    from torch_geometric.nn import HGTConv

__all__ = ["Batch", "Data", "Dataset", "HGTConv", "HeteroData"]
