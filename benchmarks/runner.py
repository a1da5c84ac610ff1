"""Times a job and its peers, and checks the answer."""

import time
import warnings

from .job import BUDGET, Call, Job, Timed
from .report import Row

#: A slow call is still tried this often, unless that overruns the budget by this factor.
_LEAST_CALLS = 3
_OVERRUN = 4
#: The process is idle once it works for under a tenth of a pause.
_PAUSE = 0.01
_MOST_PAUSES = 15


def _settle() -> None:
    """BLAS and OpenMP threads spin for a while after a call, and would slow whoever is next."""
    for _ in range(_MOST_PAUSES):
        before = time.process_time()
        time.sleep(_PAUSE)
        if time.process_time() - before < _PAUSE / 10:
            return


def timed(call: Call, budget: float = BUDGET) -> Timed:
    """The best time of as many calls as fit in ``budget`` seconds, and the answer."""
    _settle()
    times: list[float] = []
    spent = 0.0
    while spent < budget * (_OVERRUN if len(times) < _LEAST_CALLS else 1):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if isinstance(answer, Timed):
            return answer
        spent += times[-1]
    return Timed(min(times), answer)


def timed_each(call: Call, count: int, budget: float = BUDGET) -> Timed:
    """The time for each of the ``count`` curves or passes that one call gets through."""
    whole = timed(call, budget)
    return Timed(whole.seconds / count, whole.answer)


def run(job: Job, only_ours: bool = False) -> Row:
    with warnings.catch_warnings(action="ignore"):
        contest = job.prepare()
        ours = timed(contest.ours, job.budget)
        name = job.name + ours.note
        if only_ours:
            return Row(name, ours.seconds)
        peers = contest.peers() if callable(contest.peers) else contest.peers
        results = {peer: timed(call, job.budget) for peer, call in peers.items()}
        fastest = min(results, key=lambda peer: results[peer].seconds)
        theirs = results[fastest]
        wrong = not contest.check(ours.answer, theirs.answer)
    return Row(name, ours.seconds, fastest, theirs.seconds, job.target, contest.yardstick, wrong)
