"""The agent that is delegated to."""

import os

from protocol import agent_server


async def write(topic):
    """Writes a paragraph on a topic."""
    return f"The price of {topic} rose this week."


agent_server("writer", write, int(os.environ.get("PORT", "9100"))).run()
