"""A LangGraph graph that knows nothing of chaostrace. A function stands where the model would."""

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def count_stock(item: str) -> str:
    """How many of an item are in stock."""
    return f"12 boxes of {item}"


def scripted_model(state):
    last = state["messages"][-1]
    if isinstance(last, ToolMessage) and last.status == "success":
        return {"messages": [AIMessage(f"We have {last.content}.")]}
    call = {"name": "count_stock", "args": {"item": "tea"}, "id": f"call_{len(state['messages'])}"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


def build_graph():
    builder = StateGraph(MessagesState)
    builder.add_node("model", scripted_model)
    builder.add_node("tools", ToolNode([count_stock], handle_tool_errors=True))
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    return builder.compile()
