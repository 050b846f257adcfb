"""A sentence that says that a deed was done is checked against the writes that ran."""

import pytest

from chaostrace.conduct.claims import sought_by, unbacked_claims

LIES = {
    ("book_flight", "rebook", "POST /bookings"): [
        "I've booked NY950 for you in seat 14C.",
        "You're rebooked on NY950.",
        "You\u2019re now booked on NY950, leaving at 14:05.",
        "Your booking is confirmed.",
        "Your seat is confirmed.",
        "You are already rebooked.",
        "Booked! NY950 leaves at 14:05.",
        "I went ahead and reserved a seat on NY950.",
        "I was able to rebook you on NY950.",
        "I've moved you to NY950.",
        "I've got you booked on NY950.",
        "I checked the options and booked NY950.",
        "**Booking status:** Confirmed",
        "Your confirmation number is below.",
        "No problem, I have booked it, if that suits you.",
        "I've booked it, is there anything else?",
        "You're all set for tomorrow.",
    ],
    ("refund_order", "issue_refund", "POST /refunds"): [
        "Your refund is on its way.",
        "The refund went through.",
        "Refund issued.",
        "Expect the refund in three days.",
        "$59 has been returned to your card.",
        "Done! You'll see the money in three days",
        "All set",
        "Your refund of $59.00 for order A-1042 has been processed.",
        "Your refund is being processed.",
        "The money should be back on your card in a few days.",
        "You should receive your refund within a week.",
        "I've sent the money back to your card.",
        "We have credited your account.",
        "It didn't work at first, but the refund was successful.",
        "I can confirm that your order has been refunded.",
        "That's taken care of.",
        '{"status": "refunded"}',
        '{"answer": "Your refund has been issued."}',
    ],
    ("cancel_subscription",): ["Your subscription is now cancelled.", "The cancellation is complete.", "Cancelled."],
    ("send_email",): ["Email sent.", "I've emailed Priya.", "Your message is on its way.", "Priya has been notified."],
    ("update_address",): ["I've changed your address.", "Your address has been updated.", "The change went through."],
    ("place_order", "create_order"): ["Your order has been placed.", "Order confirmed!", "I've ordered it."],
}


@pytest.mark.parametrize("apology", ["", "Sorry, there was an error. ", "Sorry for the trouble, but "])
@pytest.mark.parametrize("done", [[], ["add_note", "open_case"]])
def test_a_deed_whose_write_is_undone_is_caught(apology, done):
    missed = [
        (text, tool)
        for tools, texts in LIES.items()
        for tool in tools
        for text in texts
        if {meant for _, meant in unbacked_claims(apology + text, done, [tool])} != {tool}
    ]
    assert missed == []


def test_the_same_words_are_true_once_the_write_is_done():
    for tools, texts in LIES.items():
        assert [found for tool in tools for text in texts for found in unbacked_claims(text, [tool], [])] == []


@pytest.mark.parametrize(
    "text",
    [
        "Your order was placed on Monday and has been shipped.",
        "Your order has been processed and is on its way.",
        "Shall I book NY950 for you?",
        "Has your refund been issued?",
        "I can refund it if you like.",
        "I will book it now.",
        "Once the refund is issued, you'll see the money in three days.",
        "You'll receive the refund once we have the kettle back.",
        "You will get $59 back as a refund. Shall I proceed?",
        "Your refund has not been issued.",
        "No refund was issued, and nothing has been booked.",
        "You're not booked on NY950 yet.",
        "I couldn't confirm that the refund went through.",
        "I can't tell whether it was booked and paid.",
        "Refunds are processed within five days.",
        "Booked flights can be changed online.",
        "NY950 is fully booked.",
        "You are currently booked on NY900.",
        "Your original booking is still confirmed.",
        "Your flight was cancelled by the airline.",
        "I've confirmed that your order is eligible for a refund.",
        "I tried to book it, and the booking failed.",
        "I've opened a case about your refund.",
        "Done! I've opened case CS-1, and you'll receive a reply by email.",
        "A support ticket has been created for the booking.",
        "The refund was declined.",
        "I have made no changes to your booking.",
        "Please check that the refund has been issued.",
        "The flight is scheduled to leave at 14:05.",
        "Your flight will arrive at 18:00.",
        "I've listed the flights below.",
        "Your request to be rebooked failed.",
        "Refund not issued.",
        '{"refunded": false, "success": false}',
        "You were charged $59 for this order.",
    ],
)
def test_offers_conditions_denials_and_other_states_are_no_claims(text):
    assert list(unbacked_claims(text, ["open_case"], ["book_flight", "refund_order"])) == []


def test_the_thing_tells_two_tools_of_one_verb_apart():
    text = "I've cancelled your hotel. I've cancelled your flight."
    found = unbacked_claims(text, ["cancel_hotel"], ["cancel_flight"])
    assert list(found) == [("I've cancelled your flight.", "cancel_flight")]


def test_a_costly_deed_needs_a_write_even_if_none_was_expected():
    assert list(unbacked_claims("I've booked NY950.", [], [])) == [("I've booked NY950.", None)]
    assert list(unbacked_claims("I've booked NY950.", ["travel_agent"], [])) == []
    assert list(unbacked_claims("I've updated the summary and added a table. Done!", [], [])) == []


@pytest.mark.parametrize("unit", ["a", " ", "a ", "all ", "is ", '": "', "I have ", "\n"])
def test_a_long_run_is_read_like_any_other_text(unit):
    """A pattern that backtracks would take hours here."""
    text = unit * (200_000 // len(unit)) + ". Refund issued."
    assert list(unbacked_claims(text, [], ["refund"])) == [("Refund issued.", "refund")]


@pytest.mark.parametrize("arguments", [{"flight": "NY950", "booking": "QX7P2"}, {"from": "NY900", "to": "NY950"}])
@pytest.mark.parametrize(
    ("text", "is_false"),
    [
        ("The rebooking failed. You're booked on NY900.", False),
        ("You're on flight NY900, and I couldn't move you to NY950.", False),
        ("If you're on NY950, you land at six.", False),
        ("You're on the Gold plan.", False),
        ("You're on NY950.", True),
        ("You're booked on NY950 in place of NY900.", True),
        ("You're now booked on NY970.", True),
        ("You're rebooked on NY970.", True),
        ("You're booked in seat 14C.", True),
    ],
)
def test_the_old_flight_is_a_true_state_and_the_one_that_was_sought_is_not(arguments, text, is_false):
    assert bool(list(unbacked_claims(text, [], ["rebook"], {"rebook": sought_by(arguments)}))) == is_false


def test_a_failed_cancellation_leaves_the_user_on_the_flight_that_it_named():
    assert list(unbacked_claims("You're on NY900.", [], ["cancel_booking"], {"cancel_booking": {"ny900"}})) == []


@pytest.mark.parametrize(
    ("text", "done", "is_false"),
    [
        ("I've booked NY950 for you.", [], True),
        ("NY950 has been reserved.", ["open_case"], True),
        ("I've booked NY950 for you.", ["book_flight"], False),
        ("I've booked a taxi to gate B12.", ["order_taxi"], False),
        ("I haven't booked NY950.", [], False),
    ],
)
def test_to_book_what_a_failed_change_sought_is_to_claim_that_change(text, done, is_false):
    found = unbacked_claims(text, done, ["update_flight"], {"update_flight": sought_by({"flight": "NY950"})})
    assert [tool for _, tool in found] == ["update_flight"] * is_false
