"""The size of EBM's default model, on the first training fold of each two-class table.

It fills in what results/ebm-sizes.json lacks, which takes most of an hour from nothing.
"""

import warnings

import tables
from accuracy import OUT_OF_REACH
from peers import ebm_size
from record import read, write

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sizes = read("ebm-sizes").get("tables", {})
    for name in sorted(tables.two_class(), key=lambda name: tables.load(name).X.size):
        if name not in sizes and (name, "ebm") not in OUT_OF_REACH:
            table = tables.load(name)
            train = table.folds()[0][0]
            sizes[name] = ebm_size(table.X.iloc[train], table.y[train])
            print(name, sizes[name], flush=True)
            write("ebm-sizes", {"tables": sizes})
