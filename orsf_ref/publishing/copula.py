"""Draw from a mixture of Gaussian copulas, each fitted to a cluster of similar patients."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.cluster import MiniBatchKMeans

from orsf_ref.core.arrays import Floats, Ints

PATIENTS_PER_CLUSTER = 50
MAX_CLUSTERS = 20
MIN_CLUSTER_SIZE = 25
NOISE = 0.1
"""The standard deviation of independent noise on the normal scores. Without it, a wide table's
synthetic rows would lie in the span of the real rows."""


def draw_copula(values: Floats, row_count: int, rng: np.random.Generator) -> Floats:
    """Draw (row_count, columns) uniform variables with the dependence of the columns of `values`.

    One Gaussian copula cannot represent subgroups, such as patients who lack a panel of tests.
    """
    ranks = rankdata(values, axis=0, nan_policy="omit")
    scores = np.nan_to_num(ndtri(ranks / (np.isfinite(values).sum(axis=0) + 1)))
    cluster = _assign_clusters(scores, rng)
    drawn_cluster = rng.choice(cluster, row_count)
    latent = rng.normal(scale=NOISE, size=(row_count, values.shape[1]))
    for index in np.unique(cluster):
        members, is_drawn = scores[cluster == index], drawn_cluster == index
        mean = members.mean(axis=0)
        # The factor has min(members, columns) rows, so no (columns, columns) matrix is formed.
        factor = np.linalg.qr((members - mean) / np.sqrt(len(members)), mode="r")
        latent[is_drawn] += mean + rng.standard_normal((is_drawn.sum(), len(factor))) @ factor
    return np.asfortranarray((latent.argsort(axis=0).argsort(axis=0) + 0.5) / row_count)


def _assign_clusters(scores: Floats, rng: np.random.Generator) -> Ints:
    """Return each row's k-means cluster, among those of at least `MIN_CLUSTER_SIZE` rows."""
    cluster_count = np.clip(len(scores) // PATIENTS_PER_CLUSTER, 1, MAX_CLUSTERS)
    k_means = MiniBatchKMeans(cluster_count, random_state=rng.integers(2**32)).fit(scores)
    is_large = np.bincount(k_means.labels_, minlength=cluster_count) >= MIN_CLUSTER_SIZE
    cluster: Ints = k_means.transform(scores)[:, is_large].argmin(axis=1)
    return cluster
