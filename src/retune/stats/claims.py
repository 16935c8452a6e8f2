"""The consistency paper's checkable statements, each computed from a results table.

A statement is broken into cases that are true or false. One rule then gives every verdict: it holds if all of
its cases do, and the count of cases shows how near the others come. "Best" means the highest mean
final score in a game, and the highest IQM of human-normalised final scores over the games.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import pandas as pd

from retune.errors import DataError
from retune.results.normalise import scale_for
from retune.results.table import final_scores, lower_is_better, one_kind, splitting_columns
from retune.spelling import AGENT_TITLES
from retune.stats.advice import advise
from retune.stats.aggregates import shared_games
from retune.stats.bootstrap import iqm
from retune.stats.report import thc

AGENTS, REGIMES = ("der", "drq_eps"), ("100k", "40M")
LEFT_OUT = {"agent": ["num_atoms"], "regime": ["num_atoms", "min_replay_history", "replay_capacity"]}  # by the authors
RATIO_TOLERANCE = 0.25


class Finding(NamedTuple):
    cases: list[bool]
    number: str


class Evidence:
    """The numbers that the statements are about. Asking for one that the table lacks raises LookupError."""

    def __init__(self, table: pd.DataFrame) -> None:
        one_kind(table)
        if split := splitting_columns(table):
            raise DataError(
                f"The claims need sweeps from one default, and these differ in {split[0]}. Select one value."
            )
        self._finals = final_scores(table[table["agent"].isin(AGENTS)])
        self._finals.attrs = {}
        if lower_is_better(table):
            raise DataError("The claims are about returns, of which higher is better.")
        self.thc = cache(self._thc)

    def _thc(self, across: str) -> pd.DataFrame:
        if self._finals.empty:
            raise LookupError("runs of DER or DrQ(ε)")
        report = thc(self._finals, across, shuffles=0).dropna(subset="thc")
        report = report[~report["hyperparameter"].isin(LEFT_OUT.get(across, []))]
        if report.empty:
            raise LookupError(f"THC across {across}s")
        return report

    @cached_property
    def advice(self) -> pd.DataFrame:
        if self._finals.empty:
            raise LookupError("runs of DER or DrQ(ε)")
        return advise(self._finals)

    @cached_property
    def iqms(self) -> dict[tuple[str, str, str], pd.Series]:
        sweeps = scale_for(self._finals)(self._finals).groupby(["agent", "regime", "hyperparameter"])
        found = {
            key: shared_games(rows, []).groupby("value")["score"].agg(lambda s: iqm(s.to_numpy()))
            for key, rows in sweeps
        }
        return {key: values.sort_values(ascending=False) for key, values in found.items() if len(values) > 1}

    @cached_property
    def _means(self) -> pd.Series:
        return self._finals.groupby(["agent", "regime", "hyperparameter", "game", "value"])["score"].mean()

    def games(self, agent: str, hyperparameter: str) -> pd.DataFrame:
        """Mean final scores at 40M, [games, values]."""
        scores = self._means[agent, "40M", hyperparameter].unstack().dropna()
        if scores.shape[1] < 2:
            raise LookupError(hyperparameter)
        return scores


def _count(cases: Sequence[bool], what: str) -> str:
    return f"{sum(cases)} of {len(cases)} {what}"


def _extreme_in(e: Evidence, agent: str, name: str, value: str, **games: str) -> Finding:
    """`best`, `worst` and `not_best` list games. `others` stands for all that are not listed."""
    scores = e.games(agent, name)
    listed = " ".join(games.values()).split()
    tests = {"best": scores[value] == scores.max(axis=1), "worst": scores[value] == scores.min(axis=1)}
    tests["not_best"] = ~tests["best"]
    found = {
        kind: list(tests[kind].drop(listed, errors="ignore") if names == "others" else tests[kind][names.split()])
        for kind, names in games.items()
    }
    numbers = (f"{kind.replace('_', ' ')} in {_count(cases, 'games')}" for kind, cases in found.items())
    return Finding([case for cases in found.values() for case in cases], f"{value} is {', '.join(numbers)}")


def _same_best(e: Evidence, pairs: Sequence[tuple[tuple[str, str], tuple[str, str]]], *, mostly: bool) -> Finding:
    same = []
    for first, second in pairs:
        for name in {key[2] for key in e.iqms if key[:2] == first and (*second, key[2]) in e.iqms}:
            a, b = e.iqms[*first, name], e.iqms[*second, name]
            if len(shared := a.index.intersection(b.index)) > 1:
                same.append(a[shared].idxmax() == b[shared].idxmax())
    if not same:
        raise LookupError("sweeps in both settings")
    agreeing = sum(same) / len(same)
    return Finding([agreeing > 0.5 if mostly else agreeing < 0.5], f"the same best value in {_count(same, 'sweeps')}")


def _below_half(e: Evidence) -> Finding:
    scores = e.thc("agent")["thc"]
    return Finding(list(scores < 0.5), f"{_count(list(scores < 0.5), 'are below')}; the highest is {scores.max():.3f}")


def _lower_at_100k(e: Evidence) -> Finding:
    means = e.thc("agent").groupby("regime")["thc"].mean()
    return Finding([means["100k"] < means["40M"]], f"mean {means['100k']:.3f} at 100k and {means['40M']:.3f} at 40M")


def _highest(e: Evidence, across: str, column: str, entries: Sequence[str], names: list[str]) -> Finding:
    cases, numbers = [], []
    for entry in entries:
        scores = e.thc(across).set_index([column, "hyperparameter"])["thc"].sort_index()[entry]
        rest = scores.drop(names).max()
        cases += list(scores[names] >= rest)
        ours = " and ".join(f"{score:.3f}" for score in scores[names])
        numbers.append(f"{AGENT_TITLES.get(entry, entry)}: {ours}, against {rest:.3f} for the next")
    return Finding(cases, "; ".join(numbers))


def _highest_across_games(e: Evidence) -> Finding:
    means = {across: e.thc(across)["thc"].mean() for across in ("game", "agent", "regime")}
    numbers = ", ".join(f"{mean:.2f} across {across}s" for across, mean in means.items())
    pairs = e.thc("game")["pairwise_thc"].mean()
    return Finding(
        [means["game"] > max(means["agent"], means["regime"])], f"mean {numbers}; {pairs:.2f} across pairs of games"
    )


def _most_need_tuning(e: Evidence) -> Finding:
    advice = e.advice.dropna(subset="gain_retune")
    if advice.empty:
        raise LookupError("advice across games")
    verdicts = advice.groupby("regime")["verdict"].agg(lambda verdict: list(verdict == "retune"))
    numbers = "; ".join(f"{_count(cases, 'sweeps')} at {regime}" for regime, cases in verdicts.items())
    return Finding([sum(cases) > len(cases) / 2 for cases in verdicts], f"the advice is to retune in {numbers}")


def _opposite(e: Evidence) -> Finding:
    pairs = {
        agent: e.games(agent, "batch_size").loc[["Kangaroo", "Gopher"]].T.corr("spearman").iloc[0, 1]
        for agent in AGENTS
    }
    numbers = ", ".join(f"{rho:.1f} for {AGENT_TITLES[agent]}" for agent, rho in pairs.items())
    return Finding([min(pairs.values()) < -0.999], f"rank correlation {numbers}")


def _dense_width(e: Evidence) -> Finding:
    named = ["Amidar", "Assault", "Hero", "Qbert"]
    best = e.games("drq_eps", "dense_width").idxmax(axis=1)
    wide, narrow = list(best[named] == "768"), list(best.drop(named) == "128")
    number = f"768 is best in {_count(wide, 'games')}, and 128 in {_count(narrow, 'others')}"
    return Finding([*wide, sum(narrow) > len(narrow) / 2], number)


def _by_regime(e: Evidence, name: str, agents: Sequence[str] = AGENTS, **tests: Callable[[pd.Series], bool]) -> Finding:
    """`at_100k` and `at_40M` test the values' IQMs, which come best first."""
    cases, numbers = [], []
    for agent in agents:
        for key, test in tests.items():
            scores = e.iqms[agent, key.removeprefix("at_"), name]
            cases.append(bool(test(scores)))
            numbers.append(f"{AGENT_TITLES[agent]} {key.replace('_', ' ')}: {' > '.join(scores.index)}")
    return Finding(cases, "; ".join(numbers))


def _epsilon_switches(e: Evidence) -> Finding:
    short, long = (e.iqms["der", regime, "adam_epsilon"] for regime in REGIMES)
    shared = [value for value in short.index if value in long]
    number = f"{' > '.join(shared)} at 100k; {' > '.join(long.index)} at 40M"
    return Finding([shared[0] != long[shared].idxmax()], number)


def _weight_decay(e: Evidence) -> Finding:
    order = list(e.iqms["der", "40M", "weight_decay"].index)
    return Finding([order[0] == "0.1", order[1] == "0.5", order[3] == "0"], " > ".join(order))


def _gopher_ratio(e: Evidence, name: str, value: str, default: str, claimed: float) -> Finding:
    scores = e.games("der", name).loc["Gopher"]
    ratio = scores[value] / scores[default]
    return Finding(
        [scores.idxmax() == value, abs(ratio / claimed - 1) <= RATIO_TOLERANCE],
        f"{ratio:.1f} times; the best is {scores.idxmax()}",
    )


def _best(scores: pd.Series) -> float:
    return float(scores.index[0])


def _statements(e: Evidence) -> Iterator[tuple[str, str, Callable[[], Finding]]]:
    extreme, by_regime = partial(_extreme_in, e), partial(_by_regime, e)
    agent_pairs = [(("der", regime), ("drq_eps", regime)) for regime in REGIMES]
    regime_pairs = [((agent, "100k"), (agent, "40M")) for agent in AGENTS]
    yield "5.1", "Best values mostly carry over between the agents", lambda: _same_best(e, agent_pairs, mostly=True)
    yield "5.1", "Every THC across agents is below 0.5", lambda: _below_half(e)
    yield "5.1", "THC across agents tends to be lower at 100k", lambda: _lower_at_100k(e)
    yield (
        "5.1",
        "At 40M, batch size and update horizon have the highest THC across agents",
        lambda: _highest(e, "agent", "regime", ["40M"], ["batch_size", "update_horizon"]),
    )
    yield (
        "5.2",
        "Best values mostly do not carry over between the regimes",
        lambda: _same_best(e, regime_pairs, mostly=False),
    )
    yield (
        "5.2",
        "Adam's ε and update period have the highest THC across regimes",
        lambda: _highest(e, "regime", "agent", AGENTS, ["adam_epsilon", "update_period"]),
    )
    yield "5.2", "DER's best Adam ε switches between the regimes", lambda: _epsilon_switches(e)
    yield "5.3", "THC is highest across games", lambda: _highest_across_games(e)
    yield "5.3", "In a new game, most hyper-parameters need tuning again", lambda: _most_need_tuning(e)
    yield "5.3", "Kangaroo and Gopher can rank the batch sizes in opposite orders", lambda: _opposite(e)
    yield (
        "B.1",
        "DrQ(ε), 40M: batch size 4 is best in four named games, and worst in the others",
        lambda: extreme("drq_eps", "batch_size", "4", best="Asterix Breakout Gopher Seaquest", worst="others"),
    )
    yield (
        "B.1",
        "DER, 40M: convolutional width 0.25 is best in five named games, and worst in three",
        lambda: extreme(
            "der",
            "conv_width",
            "0.25",
            best="Assault CrazyClimber RoadRunner Seaquest UpNDown",
            worst="Breakout Krull Qbert",
        ),
    )
    yield (
        "B.1",
        "DrQ(ε), 40M: dense width 768 is best in four named games, and 128 in most others",
        lambda: _dense_width(e),
    )
    yield (
        "B.1",
        "DER, 40M: discount 0.99 is best in twelve named games, worst in PrivateEye, and not best in four more",
        lambda: extreme(
            "der",
            "discount",
            "0.99",
            worst="PrivateEye",
            not_best="Assault Boxing ChopperCommand CrazyClimber",
            best="Alien Amidar Asterix BankHeist Breakout Frostbite Kangaroo KungFuMaster Qbert RoadRunner "
            "Seaquest UpNDown",
        ),
    )
    yield (
        "B.2",
        "The best Adam ε is below 1.5e-4 at 100k, and 0.015 at 40M",
        lambda: by_regime("adam_epsilon", at_100k=lambda s: _best(s) < 1.5e-4, at_40M=lambda s: _best(s) == 0.015),
    )
    yield (
        "B.2",
        "Convolutional width 0.25 is worst at 100k, and best at 40M",
        lambda: by_regime("conv_width", at_100k=lambda s: s["0.25"] == s.min(), at_40M=lambda s: s["0.25"] == s.max()),
    )
    yield (
        "B.2",
        "Dense layer normalisation is worse than none at 100k, and best at 40M",
        lambda: by_regime(
            "dense_normalization", at_100k=lambda s: s["layer"] < s["none"], at_40M=lambda s: s["layer"] == s.max()
        ),
    )
    yield (
        "B.2",
        "The best update horizon is near 10 at 100k (we take 5 to 15), and below 10 at 40M",
        lambda: by_regime("update_horizon", at_100k=lambda s: 5 <= _best(s) <= 15, at_40M=lambda s: _best(s) < 10),
    )
    yield (
        "B.2",
        "Update period 1 is best at 100k, and 6 beats it at 40M",
        lambda: by_regime("update_period", at_100k=lambda s: s["1"] == s.max(), at_40M=lambda s: s["6"] > s["1"]),
    )
    yield "D.1", "DER, 40M: weight decay 0.1 is best, 0.5 second and 0 fourth", lambda: _weight_decay(e)
    yield (
        "D.1",
        "DER, 40M: weight decay 0.5 is best in Gopher and Boxing",
        lambda: extreme("der", "weight_decay", "0.5", best="Gopher Boxing"),
    )
    yield (
        "D.2",
        "Both agents can gain from 100 times the usual Adam ε",
        lambda: by_regime("adam_epsilon", at_40M=lambda s: s["0.015"] > s["0.00015"]),
    )
    for name, value, default, claimed in [
        ("update_horizon", "1", "10", 28), ("weight_decay", "0.5", "0", 5), ("discount", "0.9", "0.99", 4.5),
        ("batch_size", "4", "32", 4.5), ("adam_epsilon", "0.015", "0.00015", 2),
    ]:  # fmt: skip
        statement = f"DER in Gopher, 40M: {name} {value} is best, with {claimed} times the default's return"
        yield "D.3", statement, partial(_gopher_ratio, e, name, value, default, claimed)


def check_claims(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for section, statement, check in _statements(Evidence(table)):
        try:
            cases, number = check()
            rows.append(
                (
                    section,
                    statement,
                    number,
                    f"{sum(cases)} of {len(cases)}",
                    "holds" if all(cases) else "does not hold",
                )
            )
        except LookupError:
            rows.append((section, statement, "these results lack the runs", "", "cannot be checked"))
    return pd.DataFrame(rows, columns=["section", "statement", "our number", "cases", "verdict"])
