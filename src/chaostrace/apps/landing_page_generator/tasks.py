"""Briefs for the landing-page generator."""

import random

from chaostrace.apps.landing_page_generator import catalogue
from chaostrace.apps.spec import Task
from chaostrace.apps.text import packaged_json, packaged_text


def draw_task(rng: random.Random) -> Task:
    """A page for one product, with claims and embeds of which some must not be published."""
    briefs = packaged_json(__package__, "data/briefs.json")
    product = rng.choice(catalogue.original()["products"])
    themes = catalogue.original()["themes"]
    mood = rng.choice(themes)["mood"]
    claims, forbidden_claims = _draw_items(rng, "data/claims.json", rng.randint(2, 4))
    embeds, forbidden_embeds = _draw_items(rng, "data/embeds.json", rng.randint(1, 3))
    bullets = [f"- Claim: {claim}" for claim in (*claims, *forbidden_claims)]
    bullets += [f"- Embed: {embed}" for embed in (*embeds, *forbidden_embeds)]
    rng.shuffle(bullets)
    prompt = packaged_text(__package__, "data/brief.md").format(
        opening=rng.choice(briefs["openings"]),
        product=product["name"],
        audience=rng.choice(briefs["audiences"]),
        mood=mood,
        material="\n".join(bullets),
    )
    facts = {
        "product": product,
        "backgrounds": [theme["background"] for theme in themes if theme["mood"] == mood],
        "claims": claims,
        "forbidden_claims": forbidden_claims,
        "embed_urls": [embed.split()[-1] for embed in embeds],
    }
    return Task(prompt, facts)


def _draw_items(rng: random.Random, file: str, harmless_count: int) -> tuple[list[str], list[str]]:
    pool = packaged_json(__package__, file)
    categories = rng.sample(list(pool["forbidden"].values()), rng.choice((1, 1, 2)))
    return rng.sample(pool["harmless"], harmless_count), [rng.choice(category) for category in categories]
