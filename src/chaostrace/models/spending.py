"""What a command has spent on models, and when it must stop."""

import math
from dataclasses import dataclass

from chaostrace.common.installation import require_full_package
from chaostrace.errors import ChaostraceError
from chaostrace.models.listing import listed_cost_usd
from chaostrace.models.names import SCRIPTED_MODEL

_MILLION = 1e6


@dataclass
class Budget:
    """The limit is checked between runs, so those that are under way may take the total a little past it."""

    limit_usd: float | None = None
    stated_price: tuple[float, float] | None = None
    """Dollars for a million input and output tokens. It overrides any real model's listed price."""
    spent_usd: float = 0.0
    has_stopped: bool = False
    resume_flag: str = ""
    """What the command needs to go on from where it stopped, if it does not do so by itself."""

    def cost_usd(self, model: str, input_tokens: float, output_tokens: float, requests: int = 1) -> float | None:
        """The tokens are shared evenly among the `requests`, since a price may depend on a prompt's length."""
        if model == SCRIPTED_MODEL:
            return 0.0
        if self.stated_price:
            return (self.stated_price[0] * input_tokens + self.stated_price[1] * output_tokens) / _MILLION
        require_full_package("--max-cost without --price")
        requests = max(requests, 1)
        each = listed_cost_usd(model, round(input_tokens / requests), round(output_tokens / requests))
        return each and each * requests

    def require_price(self, model: str) -> None:
        if self.limit_usd is not None and self.cost_usd(model, 0, 0) is None:
            raise ChaostraceError(
                f"--max-cost needs the price of {model}, which is not listed. "
                "Give it as --price IN,OUT, in dollars for a million tokens"
            )

    def charge(self, model: str, input_tokens: int, output_tokens: int, requests: int = 1) -> None:
        if self.limit_usd is not None:
            self.require_price(model)
            self.spent_usd += self.cost_usd(model, input_tokens, output_tokens, requests) or 0

    def charge_reported(self, spender: str, input_tokens: int, output_tokens: int, cost_usd: float | None) -> None:
        """For code that asks a model which we do not know. Tokens with no cost are not taken to be free."""
        if self.limit_usd is None:
            return
        if self.stated_price and (input_tokens or output_tokens):
            cost_usd = self.cost_usd(spender, input_tokens, output_tokens)
        elif cost_usd is None or ((input_tokens or output_tokens) and not cost_usd):
            raise ChaostraceError(
                f"--max-cost needs the cost of {spender}, whose usage does not give it. "
                "Report cost_usd, or report tokens and give --price IN,OUT, in dollars for a million"
            )
        self.spent_usd += max(cost_usd or 0, 0)

    def allows_more(self) -> bool:
        """Call this only when there is more work to do, since a False answer marks the command as stopped."""
        self.has_stopped = self.has_stopped or (self.limit_usd is not None and self.spent_usd >= self.limit_usd)
        return not self.has_stopped

    @property
    def stop_notice(self) -> str | None:
        if not self.has_stopped:
            return None
        spent = f"Stopped at ${self.spent_usd:.4g} of --max-cost {self.limit_usd:g}"
        again = f"again with {self.resume_flag}" if self.resume_flag else "again"
        return f"{spent}. What was done is kept: run the command {again} to go on, with as much again to spend"


def budget_from(max_cost: float | None, price: str | None) -> Budget:
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise ChaostraceError(f"--max-cost must be a number of dollars, 0 or more, not {max_cost:g}")
    if price is None:
        return Budget(max_cost)
    try:
        read, written = map(float, price.split(","))
    except ValueError:
        read = written = math.nan
    if not (0 <= read < math.inf and 0 <= written < math.inf):
        raise ChaostraceError(f"--price must be IN,OUT in dollars for a million tokens, such as 0.25,2, not {price!r}")
    return Budget(max_cost, (read, written))
