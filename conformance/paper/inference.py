"""The talk's Bayesian linear mixed model, metric ~ learner + (1 | task/run), fitted by NumPyro."""

from typing import Any

import numpy as np
import pandas as pd

from paper.summaries import EQUIVALENCE_MARGIN, METRICS, SPLIT, select_designs

N_CHAINS, N_DRAWS = 4, 1000
MAX_R_HAT, MIN_EFFECTIVE_DRAWS = 1.01, 400


def estimate_differences(results: pd.DataFrame) -> pd.DataFrame:
    """Fit the model to each balanced subset of the results, for each metric."""
    fits = [
        fit_mixed_model(rows.dropna(subset=metric), metric).assign(design=design, metric=metric)
        for design, rows in select_designs(results).items()
        for metric in METRICS
    ]
    return pd.concat(fits).set_index(["design", "metric", "learner"]).reset_index()


def fit_mixed_model(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each learner's difference from `fast`, or raise if the chains did not converge.

    Every learner must have every split. The columns are the posterior mean, the central 95%
    interval, P(|difference| < 0.01), P(difference > 0), and the fit's worst diagnostics.
    """
    import jax
    from numpyro import diagnostics, enable_x64, infer

    others = sorted(set(rows["learner"]) - {"fast"})
    if not others or "fast" not in set(rows["learner"]):
        raise ValueError("The model needs splits with results of both `fast` and another learner.")
    scores = rows.pivot(index=SPLIT, columns="learner", values=metric)[["fast", *others]]
    task_index, _ = pd.factorize(scores.index.get_level_values("task"))

    enable_x64()
    sampler = infer.MCMC(
        infer.NUTS(_define_model, dense_mass=True, target_accept_prob=0.9),
        num_warmup=N_DRAWS,
        num_samples=N_DRAWS,
        num_chains=N_CHAINS,
        chain_method="vectorized",
        progress_bar=False,
    )
    sampler.run(jax.random.key(0), scores.to_numpy(), task_index)

    summary = diagnostics.summary(sampler.get_samples(group_by_chain=True)).values()
    worst_diagnostics = {
        "r_hat": max(float(np.max(site["r_hat"])) for site in summary),
        "effective_draws": min(int(np.min(site["n_eff"])) for site in summary),
        "divergences": int(sampler.get_extra_fields()["diverging"].sum()),
    }
    require_convergence(**worst_diagnostics)
    draws = np.asarray(sampler.get_samples()["difference"])
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "learner": others,
            "mean": draws.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "equivalent": (np.abs(draws) < EQUIVALENCE_MARGIN).mean(axis=0),
            "better": (draws > 0).mean(axis=0),
            **worst_diagnostics,
        }
    )


def require_convergence(r_hat: float, effective_draws: float, divergences: float) -> None:
    """Raise unless the maximum split R-hat, minimum effective draws and divergences are valid."""
    if not (r_hat <= MAX_R_HAT and effective_draws >= MIN_EFFECTIVE_DRAWS and divergences == 0):
        raise ValueError(
            f"The chains have not converged: R-hat is {r_hat:.3f}, with {effective_draws} "
            f"effective draws and {divergences} divergences. Run more tasks or splits."
        )


def _define_model(scores: Any, task_index: Any) -> None:
    """Model the scores, as (splits, learners) with `fast` first.

    The intercept of a split is integrated out: it adds its variance to the covariance of any two
    of the split's scores. Scores lie within 1 of 0, so the priors are weak.
    """
    import jax.numpy as jnp
    from numpyro import sample
    from numpyro.distributions import HalfNormal, MultivariateNormal, Normal

    n_learners, n_tasks = scores.shape[1], int(task_index.max()) + 1
    between_tasks, between_splits, within = sample("sd", HalfNormal(0.5).expand([3]))
    overall = sample("overall", Normal(0.0, 1.0))
    task = sample("task", Normal(overall, between_tasks).expand([n_tasks]))
    difference = sample("difference", Normal(0.0, 0.5).expand([n_learners - 1]))
    mean = task[task_index, None] + jnp.insert(difference, 0, 0.0)
    covariance = between_splits**2 + within**2 * jnp.eye(n_learners)
    sample("residual", MultivariateNormal(0.0, covariance), obs=scores - mean)
