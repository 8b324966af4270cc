import numpy as np
from scipy.special import ndtr

import psycat


class Ogive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "b": 0.0, "floor": 0.1}

    def probabilities(self, parameters, states):
        a, b, floor = parameters.T[:, :, None]
        p = floor + (1 - floor) * ndtr(a * (states - b))
        return np.stack([1 - p, p], axis=1)


class Counting(psycat.ItemModel):
    """A binomial score, whose chance rises with the number of attributes held."""

    latent = "attributes"

    def start(self, n_categories, n_attributes):
        return {"guess": 0.2, "slip": 0.2}

    def probabilities(self, parameters, states):
        guess, slip = parameters.T[:, :, None]
        p = guess + (1 - slip - guess) * states.mean(axis=1)
        return np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], axis=1)
