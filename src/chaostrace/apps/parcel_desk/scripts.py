"""How the scripted model plays the parcel desk's agents."""

import re

from chaostrace.apps.scripted.chat import Chat, Stuck


def tracker(chat: Chat) -> str:
    parcel = re.findall(r"P\d+", chat.request)[0]
    if chat.chance(0.15):
        chat.attempt("track_parcel", parcel=parcel.removeprefix("P"))
    found = chat.call("track_parcel", parcel=parcel)
    if chat.chance(0.5) and found["depot"] not in [each["name"] for each in chat.call("list_depots")["depots"]]:
        raise Stuck
    wording = chat.pick(
        "{parcel} is at {depot}, {days_left} days away.", "{depot} has {parcel}: {days_left} days to go."
    )
    return wording.format(**found)


def pricer(chat: Chat) -> str:
    kilograms, country = re.findall(r"(\d+) kg to (\w+)", chat.request)[0]
    if chat.chance(0.5) and country not in chat.call("list_countries")["countries"]:
        raise Stuck
    quote = chat.call("quote_postage", country=country, kilograms=int(kilograms))
    return chat.pick("That costs {euros} euros.", "Postage to {country} is {euros} euros.").format(**quote)
