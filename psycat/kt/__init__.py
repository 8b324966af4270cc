"""Knowledge tracing: what each student knows, answer by answer.

Only the deep models, and the default :class:`Blend`, need the ``torch`` extra.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
