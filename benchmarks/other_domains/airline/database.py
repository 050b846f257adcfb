"""Made-up routes, customers and bookings."""

import re
from dataclasses import dataclass
from itertools import permutations
from random import Random

from ..values import code, day, person, skewed_choice

AIRPORTS = ("BOS", "JFK", "ORD", "DEN", "SEA", "SFO", "LAX", "MIA", "ATL", "AUS", "MSP", "PHX")
NOTES = ("Wheelchair at gate", "Travelling with an infant", "Earlier payment failed; card re-entered")
CUSTOMERS = 900


@dataclass(frozen=True)
class Database:
    flights_by_route: dict[tuple[str, str], list[dict]]
    customer_bookings: list[tuple[dict, dict]]
    booking_by_ref: dict[str, dict]


def make_database(rng: Random) -> Database:
    flight_numbers = rng.sample(range(100, 4000), 1000)
    flights_by_route = {}
    for route in permutations(AIRPORTS, 2):
        flights = [_flight(rng, flight_numbers.pop()) for _ in range(rng.randint(2, 6))]
        flights_by_route[route] = sorted(flights, key=lambda flight: flight["departs"])
    customer_bookings = []
    for index in range(CUSTOMERS):
        customer = _customer(rng, index)
        for _ in range(rng.randint(1, 4)):
            booking = _booking(rng, customer, flights_by_route)
            customer["bookings"].append(booking["booking_ref"])
            customer_bookings.append((customer, booking))
    booking_by_ref = {booking["booking_ref"]: booking for _, booking in customer_bookings}
    return Database(flights_by_route, customer_bookings, booking_by_ref)


def _flight(rng: Random, number: int) -> dict:
    return {
        "flight": f"SK{number}",
        "departs": f"{rng.randint(5, 22):02}:{rng.randrange(0, 60, 5):02}",
        "minutes": rng.randint(70, 380),
        "fare": float(rng.randint(89, 640)),
    }


def _customer(rng: Random, index: int) -> dict:
    name = person(rng)
    mailbox = re.sub("[^a-z.]", "", name.lower().replace(" ", "."))
    return {
        "customer_id": f"CU{rng.randint(100000, 999999)}",
        "name": name,
        "email": f"{mailbox}{index}@example.com",
        "tier": rng.choice(["basic", "basic", "silver", "gold"]),
        "miles": int(rng.lognormvariate(9, 1)),
        "bookings": [],
    }


def _booking(rng: Random, customer: dict, flights_by_route: dict) -> dict:
    origin, destination = skewed_choice(rng, list(flights_by_route))
    flight = rng.choice(flights_by_route[origin, destination])
    cabin = rng.choice(["saver", "economy", "economy", "business"])
    names = [customer["name"], *(person(rng) for _ in range(rng.choice([0, 0, 1, 2])))]
    passengers = [{"name": name, "seat": f"{rng.randint(2, 34)}{rng.choice('ABCDEF')}"} for name in names]
    fare = flight["fare"] * len(passengers)
    taxes = round(fare * 0.075 + 5.6, 2)
    booking = {
        "booking_ref": code(rng, 5) + str(rng.randint(2, 9)),
        "customer_id": customer["customer_id"],
        "status": "confirmed",
        "origin": origin,
        "destination": destination,
        "date": day(rng.randint(5, 90)),
        "flight": flight["flight"],
        "cabin": cabin,
        "passengers": passengers,
        "bags": rng.randint(0, 3),
        "price": {"fare": fare, "taxes": taxes, "total": round(fare + taxes, 2), "currency": "USD"},
        "insured": rng.random() < 0.3,
    }
    if rng.random() < 0.12:
        booking["note"] = rng.choice(NOTES)
    return booking
