from types import SimpleNamespace

from chaostrace.report.mentions import Mention, mentioned_spans, pieces
from support import tool_trace


def result(*reasons, turns=()):
    seen = ("tool book from agent (2)", "tool book_seat (1)", "llm model (3)")
    clean = [[SimpleNamespace(tool="mail")]]
    return SimpleNamespace(reasons=reasons, calls_seen=seen, writes=(), clean_writes=clean, turns=turns)


def test_only_a_whole_name_outside_quotes_and_code_is_a_mention():
    reason = "turn 2: book_seat failed, the model's booking didn't, `tools: {book: read}` and it says: \"I book\" book"
    found = list(pieces(reason, result()))
    assert [each for each in found if isinstance(each, Mention)] == [("book_seat", 2), ("book", 2)]
    assert "".join(each.name if isinstance(each, Mention) else each for each in found) == reason


def test_a_mention_is_of_the_last_call_by_its_turn_or_else_of_the_references():
    trace, reference = tool_trace(*[("book", {})] * 3), tool_trace(("mail", {}))
    turns = [SimpleNamespace(turn=turn, span_id=first, reasons=()) for turn, first in ((1, "book0"), (2, "book2"))]
    told = result("turn 1: book ran twice", "book failed", "turn 2: mail never ran", turns=turns)
    assert mentioned_spans(told, trace, reference) == {"1/book": "book1", "/book": "book2", "2/mail": "mail0"}
