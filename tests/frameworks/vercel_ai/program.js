// An agent whose tools run two subagents. Its own replies are streamed.
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";

const desk = (name, tools) =>
  new ToolLoopAgent({ model: openai("scripted"), instructions: `You staff the ${name} desk.`, tools });

const asTool = (agent, description) =>
  tool({
    description,
    inputSchema: z.object({ task: z.string() }),
    execute: async ({ task }) => (await agent.generate({ prompt: task })).text,
  });

const get_price = tool({
  description: "The price of a box.",
  inputSchema: z.object({ item: z.string() }),
  execute: async ({ item }) => ({ item, euros: 42, in_stock: true }),
});

const front = desk("front", {
  pricing: asTool(desk("pricing", { get_price }), "Knows prices."),
  shipping: asTool(desk("shipping"), "Knows parcels."),
});
const result = await front.stream({ prompt: "What does a box of tea cost?" });
console.log(await result.text);
