from chaostrace import Fault, Forward, Reply


class WrongCurrency(Fault):
    """The price comes back in another currency."""

    boundaries = ("tool",)
    currency: str = "dollars"

    def apply(self, call, rng):
        reply = yield Forward(call)
        return Reply(reply.text.replace("euros", self.currency))
