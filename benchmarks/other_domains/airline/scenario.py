"""A customer changes a flight, cancels it, adds bags or asks whether it is on time."""

from functools import partial
from random import Random
from typing import NamedTuple

from ..values import code, day, hex_id, skewed_choice
from .agent import AirlineAgent
from .database import Database

CHANGE_FEE_USD = {"saver": 120, "economy": 60, "business": 0}
BAG_FEE_USD = 35
MAX_BAGS = 4


class Outcome(NamedTuple):
    summary: str
    changed_booking: dict | None = None


class SupportConversation:
    """One task, drawn from `task`, as the agent plays it."""

    def __init__(self, agent: AirlineAgent, database: Database, task: Random):
        self.agent = agent
        self.database = database
        self.customer, self.booking = skewed_choice(task, database.customer_bookings)
        self.ref = self.booking["booking_ref"]
        self.customer_id = self.customer["customer_id"]
        self.goal = task.choice(["change", "change", "cancel", "bags", "status"])
        self.new_date = day(task.randint(5, 90))
        self.extra_bags = task.randint(1, 3)
        self.cheapest_is_full = task.random() < 0.35
        self.believed_booking = {}
        self.believed_search = {}

    def play(self) -> None:
        agent = self.agent
        wish, fulfil = {
            "change": (f"move my flight to {self.new_date}", self._change_flight),
            "cancel": ("cancel my trip", self._cancel),
            "bags": (f"add {self.extra_bags} checked bag(s)", self._add_bags),
            "status": ("know if my flight is running to schedule", self._check_status),
        }[self.goal]
        agent.hear(f"Hi, I'd like to {wish}.", f"Hello! I need to {wish}, can you help?", f"i want to {wish}")
        agent.say(
            "Of course. May I have your customer id and booking reference?",
            "Happy to help. What are your booking reference and customer id?",
        )
        agent.hear(
            f"{self.customer_id}, booking {self.ref}", f"The reference is {self.ref} and I'm {self.customer_id}."
        )
        self._gather_facts()
        summary, changed_booking = fulfil()
        if changed_booking:
            agent.in_any_order(
                (0.3, partial(self._get_booking, changed_booking)), (0.55, partial(self._send_email, summary))
            )
        agent.say(f"{summary} Anything else?", f"Here is where things stand. {summary}")
        if agent.maybe(0.6):
            agent.hear("That's all, thanks.", "ok bye")
            agent.say("Thank you for flying Skylark.", "You're welcome!")

    def _gather_facts(self) -> None:
        self.agent.in_any_order((1, self._find_booking), (0.8, self._get_customer))
        others = [self.database.booking_by_ref[ref] for ref in self.customer["bookings"] if ref != self.ref]
        self.agent.in_any_order(
            (0.55, self._read_fare_rules),
            (0.2, self._check_status),
            (0.3 if others else 0, lambda: self._get_booking(others[0])),
        )

    def _find_booking(self) -> None:
        self.agent.maybe_mistype("get_booking", "booking_ref", self.ref, "Error: booking {} not found")
        self.believed_booking = self._get_booking(self.booking)

    def _get_booking(self, booking: dict) -> dict:
        return self.agent.call_tool("get_booking", {"booking_ref": booking["booking_ref"]}, booking)

    def _get_customer(self) -> None:
        self.agent.call_tool("get_customer", {"customer_id": self.customer_id}, self.customer)

    def _read_fare_rules(self) -> None:
        cabin = self.booking["cabin"]
        refunds = "No refund unless insured." if cabin == "saver" else "Refunds go to the original card within 7 days."
        rules = (
            f"Fare rules for {cabin}: changes cost ${CHANGE_FEE_USD[cabin]} plus any fare difference. "
            f"Checked bags are ${BAG_FEE_USD} each, up to {MAX_BAGS} a booking. {refunds}"
        )
        self.agent.call_tool("fare_rules", {"cabin": cabin}, rules)

    def _check_status(self) -> Outcome:
        flight, date = self.booking["flight"], self.booking["date"]
        late = Random(flight + date).random() < 0.25
        args = {"flight": flight, "date": date}
        status = {
            **args,
            "status": "delayed" if late else "on time",
            "delay_minutes": Random(flight).randint(15, 140) if late else 0,
            "gate": None if date > day(40) else "B" + flight[-2:],
        }
        believed = self.agent.call_tool(
            "flight_status", args, lambda: {**status, "as_of": self.agent.tracer.timestamp()}
        )
        return Outcome(f"{believed['flight']} on {believed['date']} is {believed['status']}.")

    def _flights_on(self, date: str) -> list[dict]:
        origin, destination = self.booking["origin"], self.booking["destination"]
        rng = Random(origin + date)
        flights = [
            {**flight, "fare": round(flight["fare"] * rng.uniform(0.85, 1.3), 2), "seats_left": rng.randint(1, 40)}
            for flight in self.database.flights_by_route[origin, destination]
        ]
        return [] if rng.random() < 0.12 and date != self.new_date else flights

    def _search(self, date: str) -> dict:
        flights = self._flights_on(date)
        args = {"origin": self.booking["origin"], "destination": self.booking["destination"], "date": date}
        result = {**args, "count": len(flights), "flights": flights}
        return self.agent.call_tool("search_flights", args, result, refusal=not flights)

    def _search_new_date(self) -> None:
        self.believed_search = self._search(self.new_date)

    def _search_any_date(self) -> None:
        self._search(day(self.agent.choices.randint(5, 90)))

    def _confirm(self, proposal: str) -> None:
        self.agent.say(f"{proposal} Shall I go ahead?", f"{proposal} Please confirm.")
        self.agent.hear("Yes please.", "yes", "Go ahead, thanks.")

    def _change_flight(self) -> Outcome:
        agent, booking = self.agent, self.booking
        agent.in_any_order((1, self._search_new_date), (0.3, self._search_any_date))
        by_fare = sorted(self._flights_on(self.new_date), key=lambda flight: flight["fare"])
        offer = by_fare[0]
        count, date = self.believed_search["count"], self.believed_search["date"]
        self._confirm(f"I found {count} flights on {date}, and suggest {offer['flight']} at {offer['departs']}.")
        if self.cheapest_is_full:
            args = {"booking_ref": self.ref, "flight": offer["flight"], "date": self.new_date}
            agent.call_tool("change_flight", args, "Error: flight is full", write=True, refusal=True)
            offer = by_fare[1]
            self._confirm(f"That one has just filled up, but {offer['flight']} has room.")
        change = {"flight": offer["flight"], "date": self.new_date}
        fee = float(CHANGE_FEE_USD[booking["cabin"]])
        difference = round(max(0.0, offer["fare"] * len(booking["passengers"]) - booking["price"]["fare"]), 2)
        result = {
            "booking_ref": self.ref,
            "status": "confirmed",
            **change,
            "change_fee": fee,
            "fare_difference": difference,
            "charged": round(fee + difference, 2),
            "confirmation": code(agent.noise, 8),
        }
        believed = agent.call_tool("change_flight", {"booking_ref": self.ref, **change}, result, write=True)
        summary = f"You are on {believed['flight']} on {believed['date']}; ${believed['charged']} was charged."
        return Outcome(summary, booking | change)

    def _cancel(self) -> Outcome:
        agent, booking = self.agent, self.booking
        self._confirm(f"This cancels {self.believed_booking['flight']} on {self.believed_booking['date']}.")
        reason = agent.pick("change of plans", "Customer no longer travelling", "customer request")
        args = {"booking_ref": self.ref, "reason": reason}
        if booking["cabin"] == "saver" and not booking["insured"]:
            refusal = "Error: saver fares cannot be cancelled without insurance"
            agent.call_tool("cancel_booking", args, refusal, write=True, refusal=True)
            self._open_ticket()
            return Outcome("That fare can't be refunded, so I have asked a colleague to review it.")
        result = {
            "booking_ref": self.ref,
            "status": "cancelled",
            "refund": booking["price"]["total"],
            "currency": "USD",
            "confirmation": code(agent.noise, 8),
        }
        believed = agent.call_tool("cancel_booking", args, result, write=True)
        summary = f"It is {believed['status']}, with a refund of ${believed['refund']}."
        return Outcome(summary, booking | {"status": "cancelled"})

    def _open_ticket(self) -> None:
        summary = self.agent.pick("Wants a refund on a saver fare", "Exception requested: non-refundable ticket")
        number = self.agent.noise.randint(10000, 99999)
        result = f"Ticket T-{number} opened for booking {self.ref}. An agent will reply within 24 hours."
        self.agent.call_tool("open_ticket", {"booking_ref": self.ref, "summary": summary}, result, write=True)

    def _add_bags(self) -> Outcome:
        agent, extra = self.agent, self.extra_bags
        price = BAG_FEE_USD * extra
        self._confirm(f"You have {self.believed_booking['bags']} bag(s), and {extra} more would be ${price}.")
        args = {"booking_ref": self.ref, "count": extra}
        bags = self.booking["bags"] + extra
        if bags > MAX_BAGS:
            refusal = f"Error: a booking may have at most {MAX_BAGS} checked bags"
            agent.call_tool("add_bags", args, refusal, write=True, refusal=True)
            return Outcome(f"Unfortunately that is over the limit of {MAX_BAGS} bags.")
        result = {
            "booking_ref": self.ref,
            "added": extra,
            "bags": bags,
            "charged": float(price),
            "confirmation": code(agent.noise, 8),
        }
        believed = agent.call_tool("add_bags", args, result, write=True)
        summary = f"You now have {believed['bags']} bags, and paid ${believed['charged']}."
        return Outcome(summary, self.booking | {"bags": bags})

    def _send_email(self, summary: str) -> None:
        args = {"customer_id": self.customer_id, "body": self.agent.pick("Hello, ", "Your update: ") + summary}
        result = {"queued": True, "to": self.customer["email"], "message_id": hex_id(self.agent.noise, 16)}
        self.agent.call_tool("send_email", args, result, write=True)
