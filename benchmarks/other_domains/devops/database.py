"""Made-up services, with their deployments, costs and alerts."""

from dataclasses import dataclass
from random import Random

from ..values import FIRST_NAMES, day, hex_id

NAMESPACES = (
    "auth",
    "billing",
    "cart",
    "catalog",
    "checkout",
    "email",
    "fraud",
    "geo",
    "image",
    "ledger",
    "media",
    "notify",
    "order",
    "payout",
    "pricing",
    "profile",
    "review",
    "search",
    "ship",
    "stock",
    "tax",
    "video",
)
ROLES = ("api", "worker", "gateway", "cache", "sync", "indexer", "scheduler", "store")
COST_ITEMS = ("compute", "storage", "network", "logging")
ALERTS = ("HighLatency", "ErrorBudgetBurn", "PodRestarts", "DiskPressure")


@dataclass(frozen=True)
class Service:
    description: dict
    deployments: list[dict]
    costs: list[dict]
    typical_rps: float
    alerts: list[dict]


def make_database(rng: Random) -> list[Service]:
    services = [_service(rng, namespace, role) for namespace in NAMESPACES for role in ROLES]
    rng.shuffle(services)
    return services


def _service(rng: Random, namespace: str, role: str) -> Service:
    deployments = _deployments(rng)
    costs = [{"item": item, "usd": round(rng.lognormvariate(6, 0.8), 2)} for item in COST_ITEMS[: rng.randint(2, 4)]]
    description = {
        "service": f"{namespace}-{role}",
        "namespace": namespace,
        "owner": f"team-{namespace}",
        "tier": rng.randint(1, 3),
        "replicas": rng.randint(2, 16),
        "memory_limit_mb": rng.choice([512, 1024, 2048, 4096]),
        "version": deployments[0]["version"],
        "health": rng.choice(["healthy", "healthy", "degraded"]),
        "autoscaling": rng.random() < 0.5,
    }
    typical_rps = rng.lognormvariate(5, 0.8)
    alerts = [_alert(rng, name) for name in rng.sample(ALERTS, rng.randint(0, 3))]
    return Service(description, deployments, costs, typical_rps, alerts)


def _deployments(rng: Random) -> list[dict]:
    """Newest first. The last two succeeded, so there is always a release to roll back to."""
    minor, major, days_ago = rng.randint(8, 90), rng.randint(1, 5), rng.randint(1, 6)
    deployments = []
    for age in range(rng.randint(2, 6)):
        deployment = {
            "version": f"{major}.{minor - age}.{rng.randint(0, 4)}",
            "commit": hex_id(rng, 8),
            "date": day(-days_ago),
            "author": rng.choice(FIRST_NAMES).lower(),
            "result": "failed" if age > 1 and rng.random() < 0.25 else "succeeded",
            "duration_s": rng.randint(45, 600),
        }
        deployments.append(deployment)
        days_ago += rng.randint(1, 12)
    return deployments


def _alert(rng: Random, name: str) -> dict:
    return {
        "alert": name,
        "status": rng.choice(["firing", "resolved"]),
        "since": day(-rng.randint(0, 3)),
        "threshold": rng.choice([50, 80, 90, 500]),
    }
