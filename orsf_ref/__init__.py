"""The accelerated oblique random survival forest.

The names in `__init__.pyi` are imported on first use, so that the command line and worker
processes start quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
