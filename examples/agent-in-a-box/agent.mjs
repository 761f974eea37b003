// An ordinary program for the Claude Agent SDK. It knows nothing of hutch.
import { query } from "@anthropic-ai/claude-agent-sdk";

const session = query({
  prompt: process.argv[2],
  options: {
    includePartialMessages: true,
    permissionMode: "bypassPermissions",
    allowDangerouslySkipPermissions: true,
    maxTurns: 20,
  },
});

for await (const message of session) {
  if (message.type === "stream_event") {
    const { type, delta } = message.event;
    if (delta?.type === "text_delta") process.stdout.write(delta.text);
    if (type === "message_stop") process.stdout.write("\n");
  } else if (message.type === "assistant") {
    for (const block of message.message.content) {
      if (block.type === "tool_use") {
        process.stdout.write(`\n[${block.name}] ${block.input.command ?? block.input.file_path ?? ""}`);
      }
    }
  } else if (message.type === "result" && message.is_error) {
    console.error(`The agent failed: ${message.result ?? message.subtype}`);
    process.exitCode = 1;
  }
}
