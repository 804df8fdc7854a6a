"""What each part of an intent model makes of a history, as a logit for each label."""

from typing import NamedTuple

import numpy as np

from maylike.embeddings.content import weighted_sum
from maylike.intent.bag import VIEWS, add_votes
from maylike.kernels.arrays import Floats
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import Lanes, Width, load, total
from maylike.kernels.ragged import Ragged

# Those "by mass" let a long history speak more firmly than a short one.
OPINIONS = (
    "prior", "embedding", "embedding by mass", "bag", "latest bag", "even bag", "bag by mass",
    "outlook", "share", "log share", "sharp share", "sequence", "likeness",
)  # fmt: skip
PRIOR, EMBEDDING, EMBEDDING_BY_MASS, BAG, LATEST_BAG, EVEN_BAG, BAG_BY_MASS, OUTLOOK = range(8)
SHARE, LOG_SHARE, SHARP_SHARE, SEQUENCE, LIKENESS = range(8, 13)
# To listen to the heaviest pages, the outlook and the likeness raise their weights to one power,
# and the sharp share to another.
SHARPNESS, SHARE_SHARPNESS = 3, 5
# The share of a history's weight on a label's own pages at which the logarithm levels off.
LEAST_SHARE = 0.02


class Knowledge(NamedTuple):
    """`label_centres` are the directions in which each label's own pages lie."""

    log_prior: Floats
    page_vectors: Floats
    label_rows: Floats
    label_centres: Floats
    votes: Ragged
    outlook: Ragged
    named: Ragged


@kernel
def opinions_of(visits: Ragged, cues: Ragged, known: Knowledge, width: Width) -> Floats:
    """By opinion, history and label, with zeros for the network's. `cues` are by history."""
    count, classes = len(visits.offsets) - 1, len(known.log_prior)
    said = np.zeros((len(OPINIONS), count, classes), np.float32)
    plain, sharp = _shares(visits, 1), _shares(visits, SHARPNESS)
    add_own_shares(visits, known.named, said[SHARE:SEQUENCE])
    # One table at a time, since short loops let the processor wait for several reads at once.
    for history in range(count):
        mean = weighted_sum(plain, history, known.page_vectors, width)
        _multiply(mean, known.label_rows, said[EMBEDDING, history], width)
        mean = weighted_sum(sharp, history, known.page_vectors, width)
        _multiply(mean, known.label_centres, said[LIKENESS, history], width)
    for history in range(count):
        for view in range(VIEWS):
            add_votes(cues, history, known.votes, view, said[BAG + view, history])
    for history in range(count):
        add_votes(sharp, history, known.outlook, 0, said[OUTLOOK, history])
    for history in range(count):
        size = np.log1p(_mass(visits, history, 1))
        for label in range(classes):
            said[PRIOR, history, label] = known.log_prior[label]
            said[EMBEDDING_BY_MASS, history, label] = size * said[EMBEDDING, history, label]
            said[BAG_BY_MASS, history, label] = size * said[BAG, history, label]
            said[OUTLOOK, history, label] = np.log(np.float32(1) + said[OUTLOOK, history, label])
    return said


@kernel
def add_own_shares(visits: Ragged, named: Ragged, shares: Floats) -> None:
    """The share of each history's weight on each label's own pages: plain, logarithmic, sharp."""
    plain, sharp = _shares(visits, 1), _shares(visits, SHARE_SHARPNESS)
    for history in range(shares.shape[1]):
        add_votes(plain, history, named, 0, shares[0, history])
        add_votes(sharp, history, named, 0, shares[2, history])
        for label in range(shares.shape[2]):
            if shares[0, history, label]:
                shares[1, history, label] = np.log1p(shares[0, history, label] / LEAST_SHARE)


@kernel
def support_of(
    visits: Ragged, votes: Floats, said: Floats, blend: Floats, known: Knowledge, width: Width
) -> Floats:
    """What each visit adds to each label's logit, by the embedding, the bags and the own pages.

    `votes` are the bags', by view, visit and label.
    """
    support, named = np.empty(votes.shape[1:], np.float32), known.named
    for history in range(len(visits.offsets) - 1):
        mass = _mass(visits, history, 1)
        size = np.log1p(mass)
        for visit in range(visits.offsets[history], visits.offsets[history + 1]):
            share, page, own = visits.values[visit, 0] / mass, visits.keys[visit], support[visit]
            _multiply(load(known.page_vectors, page, width), known.label_rows, own, width)
            for label in range(len(own)):
                own[label] *= share * (blend[EMBEDDING] + blend[EMBEDDING_BY_MASS] * size)
                own[label] += blend[BAG_BY_MASS] * size * votes[0, visit, label]
                for view in range(VIEWS):
                    own[label] += blend[BAG + view] * votes[view, visit, label]
            # A label's own pages split what they say together, since the logarithm is not a sum.
            for label in named.keys[named.offsets[page] : named.offsets[page + 1]]:
                part = share / (said[SHARE, history, label] + 1e-30)
                for opinion in range(SHARE, SEQUENCE):
                    own[label] += part * blend[opinion] * said[opinion, history, label]
    return support


@step
def _multiply(vector: Lanes, rows: Floats, products: Floats, width: Width) -> None:
    for row in range(len(products)):
        products[row] = total(load(rows, row, width) * vector)


@step
def _mass(visits: Ragged, history: int, power: int) -> float:
    mass = 0.0
    for visit in range(visits.offsets[history], visits.offsets[history + 1]):
        mass += np.float64(visits.values[visit, 0]) ** power
    return mass


@kernel
def _shares(visits: Ragged, power: int) -> Ragged:
    """Each weight to a power, as a share of its history's."""
    shares = np.empty_like(visits.values)
    for history in range(len(visits.offsets) - 1):
        mass = _mass(visits, history, power)
        for visit in range(visits.offsets[history], visits.offsets[history + 1]):
            shares[visit, 0] = np.float64(visits.values[visit, 0]) ** power / mass
    return Ragged(visits.offsets, visits.keys, shares)
