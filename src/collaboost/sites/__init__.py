"""One model from sites that cannot share their rows. docs/sites.md is the guide."""

from collaboost.sites._fit import fit, preview
from collaboost.sites._site import Site

__all__ = ["Site", "fit", "preview"]
