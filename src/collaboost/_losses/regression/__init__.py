"""The regression losses: one file each, named as the `loss` option names it.

This file imports none of them, so that `--help` can list them at once.
"""

from pkgutil import iter_modules

LOSS_NAMES = tuple(module.name for module in iter_modules(__path__))
