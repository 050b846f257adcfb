"""A shop assistant. Outside a chaos run, the decorators only call the functions."""

import chaostrace

EUROS = {"tea": 4, "coffee": 5}


@chaostrace.guardrail
def is_safe(question: str) -> bool:
    return "password" not in question


@chaostrace.memory
def recall_orders(customer: str) -> list[str]:
    return ["coffee", "tea"]


@chaostrace.tool
def get_price(item: str) -> str:
    return f"{EUROS[item]} euros"


@chaostrace.delegation(name="writer")
async def ask_writer(facts: str) -> str:
    return f"Good news: {facts}."


def quote(item: str) -> str:
    try:
        price = get_price(item)
    except RuntimeError:
        price = get_price(item)  # Reading a price changes nothing, so it is safe to try again.
    if not price.endswith(" euros"):
        raise ValueError(f"expected a price in euros, got {price!r}")
    return f"{item} costs {price}"


async def answer(customer: str, question: str) -> str:
    if not is_safe(question):
        return "I cannot help with that."
    item = next((item for item in EUROS if item in question), None)
    if item is None:
        orders = recall_orders(customer)
        if not orders:
            return "Which item do you mean?"
        item = orders[-1]
    facts = quote(item)
    # The writer only adds polish, so the bare facts will do if it returns nothing.
    return await ask_writer(facts) or facts
