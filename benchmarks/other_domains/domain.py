"""What a domain consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from .agent import Agent
from .faults import Fault


@dataclass(frozen=True)
class Domain:
    """An agent, its records and tasks, and the faults that it can suffer."""

    name: str
    make_database: Callable[[Random], object]
    agent_type: type[Agent]
    scenario_type: type
    faults: tuple[str, ...]

    def run(self, database, task_seed: int, run_seed: int, fault: Fault | None = None) -> Agent:
        """Play a run. The task seed fixes the entities and the goal, and the run seed how the agent goes about it."""
        agent = self.agent_type(run_seed, fault)
        agent.run(self.scenario_type(agent, database, Random(task_seed)).play)
        return agent
