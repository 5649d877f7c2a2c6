"""The choice of blocks by their racks equals that of brute force."""

import random
from itertools import combinations

import numpy as np

from gangline.engine.placement.knapsack import fewest_parts, parts_needed


def test_the_chosen_wholes_take_the_fewest_parts():
    for seed in range(300):
        rng = random.Random(seed)
        given = np.array(rng.choices(range(1, 5), k=rng.randint(0, 2)), int)
        wholes = [np.array(rng.choices(range(1, 9), k=rng.randint(1, 4))) for _ in range(5)]
        count, target, limit = rng.randint(1, 3), rng.randint(9, 40), rng.randint(0, 8)

        def parts(chosen, given=given, wholes=wholes, target=target):
            room = np.concatenate([given, *(wholes[index] for index in chosen)])
            return parts_needed(room, target) if room.sum() >= target else np.inf

        best = min(map(parts, combinations(range(5), count)))
        chosen = fewest_parts(given, wholes, count, target, limit)
        if best > limit:
            assert chosen is None, seed
        else:
            assert len(chosen) <= count, seed
            assert parts(chosen) == best, seed
