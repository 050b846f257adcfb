// An agent whose tool calls an HTTP API, and that exports the SDK's own spans. The question is its argument.
import { openai } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();

const get_price = tool({
  description: "The price of a box.",
  inputSchema: z.object({ item: z.string() }),
  execute: async ({ item }) => {
    const reply = await fetch(`${process.env.SHOP_URL}/prices/search`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ item }),
    });
    if (!reply.ok) throw new Error(`The shop answered ${reply.status}`);
    return reply.json();
  },
});

const agent = new ToolLoopAgent({
  model: openai.chat("scripted"),
  tools: { get_price },
  experimental_telemetry: { isEnabled: true },
});
try {
  console.log((await agent.generate({ prompt: process.argv[2] })).text);
} finally {
  await provider.shutdown();
}
