"""Made-up home insurance policies and claims."""

from random import Random

from ..values import day, person, skewed_choice

PERILS = ("fire", "hail", "theft", "water", "wind")
ITEMS = ("roof", "flooring", "drywall", "windows", "furniture", "electronics", "labour", "fence")
POLICIES = 700
CLAIMS = 1500


def make_database(rng: Random) -> list[tuple[dict, dict]]:
    """Every claim, as a pair (policy, claim)."""
    policies = [_policy(rng) for _ in range(POLICIES)]
    pairs = []
    for _ in range(CLAIMS):
        policy = skewed_choice(rng, policies)
        pairs.append((policy, _claim(rng, policy)))
    return pairs


def _policy(rng: Random) -> dict:
    return {
        "policy_id": f"HP-{rng.randint(1000000, 9999999)}",
        "holder": person(rng),
        "status": "active" if rng.random() < 0.88 else "lapsed",
        "start": day(-rng.randint(200, 2500)),
        "limit": rng.choice([50000, 100000, 250000]),
        "deductible": rng.choice([250, 500, 1000]),
        "perils": sorted(rng.sample(PERILS, rng.randint(3, 5))),
        "zip": str(rng.randint(10000, 98999)),
    }


def _claim(rng: Random, policy: dict) -> dict:
    damaged = rng.sample(ITEMS, rng.randint(1, 5))
    items = [{"item": item, "amount": round(rng.lognormvariate(6.9, 0.7), 2)} for item in damaged]
    return {
        "claim_id": f"CLM-{rng.randint(100000, 999999)}",
        "policy_id": policy["policy_id"],
        "status": "open",
        "peril": rng.choice(PERILS),
        "loss_date": day(-rng.randint(3, 120)),
        "items": items,
        "claimed": round(sum(item["amount"] for item in items), 2),
        "documents": [f"DOC-{rng.randint(10000, 99999)}" for _ in range(rng.randint(1, 3))],
    }
