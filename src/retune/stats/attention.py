"""Measures of attention maps: how focused each is, how alike they are, and what draws them."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import entr


def entropy(maps: np.ndarray) -> np.ndarray:
    """From maps [..., cells] to 0 for a single cell, up to 1 for an even spread."""
    return entr(maps).sum(-1) / np.log(maps.shape[-1])


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mass that two maps share: 0 if they look at different cells, 1 if they are equal."""
    return np.minimum(first, second).sum(-1)


def what_share(queries: np.ndarray, keys: np.ndarray, content: int) -> np.ndarray:
    """Mott's what/where, [heads, cells]: 1 where content alone sets a logit apart, and 0 where position does.

    queries: [heads, width]. keys: [cells, width], whose first `content` channels come from the image. A softmax
    ignores what all cells share, so each part of the logits is measured from its mean over the cells.
    """
    parts = [queries[:, part] @ keys[:, part].T for part in (slice(content), slice(content, None))]
    what, where = (np.abs(part - part.mean(1, keepdims=True)) for part in parts)
    return np.divide(what, what + where, out=np.full_like(what, 0.5), where=what + where > 0)


def redundancy(maps: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    """For each head, over the steps that use it: its entropy, and its overlap with each other head.

    maps: [steps, heads, cells]. counts: [steps].
    """
    heads = range(1, maps.shape[1] + 1)
    table = pd.DataFrame(
        np.nan, pd.Index(heads, name="head"), ["used", "entropy", *(f"overlap {head}" for head in heads)]
    )
    table["used"] = [(counts >= head).mean() for head in heads]
    for head, other in itertools.product(heads, heads):
        if len(both := maps[counts >= max(head, other)]):
            if head == other:
                table.loc[head, "entropy"] = entropy(both[:, head - 1]).mean()
            else:
                table.loc[head, f"overlap {other}"] = overlap(both[:, head - 1], both[:, other - 1]).mean()
    return table
