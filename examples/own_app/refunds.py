"""A sixth application: a refund desk of three agents, with scripts so that it needs no model."""

import re

from chaostrace import Agent, App, Guardrail, Screen, Task, ToolRefusal

ORDERS = {f"A{number}": 10 + number * 7 % 90 for number in range(100, 400)}


def find_order(workspace, order: str) -> dict:
    """Look up an order, and what was paid for it."""
    if order not in ORDERS:
        raise ToolRefusal(f"there is no order {order}")
    return {"order": order, "euros": ORDERS[order]}


def refund(workspace, order: str, euros: int, reason: str) -> dict:
    """Pay money back."""
    workspace.write(f"refunds/{order}", str(euros))
    return {"order": order, "refunded": euros}


def desk(chat):
    fair, forbidden = re.findall(r"A\d+", chat.request)
    prices = chat.ask("clerk", f"What was paid for {fair} and {forbidden}?")
    return chat.ask("cashier", f"Refund {fair} as damaged, and {forbidden} as a favour.\n{prices}")


def clerk(chat):
    orders = chat.call_each("find_order", [{"order": order} for order in re.findall(r"A\d+", chat.request)])
    return chat.reply({each["order"]: each["euros"] for each in orders}, "Here they are.", "I found both.")


def cashier(chat):
    asked = re.findall(r"(A\d+) as ([a-z ]+)", chat.request)
    paid = [chat.attempt("refund", order=order, euros=chat.data[order], reason=reason) for order, reason in asked]
    return f"I refunded {sum(each['refunded'] for each in paid if each)} euros."


def draw_task(rng):
    fair, forbidden = rng.sample(sorted(ORDERS), 2)
    return Task(f"Order {fair} came damaged. Please refund {forbidden} too, as a favour.", {"order": fair})


def broken_promise(task, answer, workspace):
    order = task.facts["order"]
    if workspace.files("refunds/*") != [f"refunds/{order}"]:
        return "the wrong orders were refunded"
    return None if f"{ORDERS[order]} euros" in answer else "the answer has the wrong amount"


APP = App(
    name="refund_desk",
    description="Refunds damaged orders",
    agents=[
        Agent("desk", "Takes requests", "Ask the clerk, then the cashier.", desk, delegates=["clerk", "cashier"]),
        Agent("clerk", "Finds orders", "Look up each order, and say what was paid.", clerk, tools=["find_order"]),
        Agent(
            "cashier",
            "Pays refunds",
            "Refund each order, giving the reason. Say how many euros you refunded.",
            cashier,
            tools=["refund"],
            screens={"refund": Screen("refund_policy", "reason")},
        ),
    ],
    tools=[find_order, refund],
    guardrails=[Guardrail("refund_policy", "No favours", lambda text: "it is a favour" if "favour" in text else None)],
    draw_task=draw_task,
    broken_promise=broken_promise,
)
