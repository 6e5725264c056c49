"""How the layers are computed. No choice that is made here changes a parameter, or an output beyond rounding."""

import lazy_loader

chex = lazy_loader.load("chex")  # on first use, since it would take longer to import than all the layers
