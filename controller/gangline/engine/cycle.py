"""One cycle: from a snapshot and a group to a plan, or to the reason why there is none."""

from gangline.config import SearchConfig
from gangline.engine.board import Board
from gangline.engine.diagnosis import diagnose
from gangline.engine.fit import Evaluator
from gangline.engine.outcomes import Placement, Plan, Waiting
from gangline.engine.ranks import arrange_ranks
from gangline.engine.request import build_request
from gangline.engine.roster import Roster
from gangline.engine.search.progress import Search, Verdict, place
from gangline.state.trial import Trial
from gangline.telemetry.tracing import Tracer


def run_cycle(
    roster: Roster,
    search: Search | None,
    evaluator: Evaluator,
    trial: Trial,
    budget: SearchConfig,
    tracer: Tracer,
) -> tuple[Plan | Waiting | None, Search | None]:
    """A plan is left in the trial, for the caller to commit. None means that the search goes on."""
    with tracer.span("classify"):
        root = build_request(roster, evaluator.plugins, evaluator.cluster)
    if isinstance(root, Waiting):
        return root, None
    board = Board(root, evaluator, trial)
    with tracer.span("place", cohorts=len(root.cohorts)):
        verdict, search = place(board, search, budget)
    if verdict is Verdict.UNDECIDED:
        return None, search
    if verdict is Verdict.PLACED:
        arrange_ranks(board)
        return _plan(board), None
    with tracer.span("diagnose"):
        return diagnose(board, exhausted=verdict is Verdict.EXHAUSTED), search


def _plan(board: Board) -> Plan:
    names = board.nodes.names
    leaves = (branch for branch in board.root.walk() if not branch.composite)
    return Plan(
        board.root.roster.group,
        [
            Placement(pod, names[row])
            for move in board.moves
            for pod, row in zip(move.pods, move.rows, strict=True)
        ],
        required=sum(leaf.need for leaf in leaves if board.placed_in(leaf)),
        stakes={pod.key: c.stakes for c, pods, _ in board.moves if c.stakes for pod in pods},
    )
