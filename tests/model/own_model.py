"""A user's subclass, which stored pickles name."""

from collaboost import AdditiveModel


class OwnModel(AdditiveModel):
    pass
