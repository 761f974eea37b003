"""Calls each API as the SDKs do, in a box, and then goes on until the budget is gone."""

import json

import anthropic
import openai

attempts = []
hooks = {"request": [attempts.append]}
claude = anthropic.Anthropic(http_client=anthropic.DefaultHttpxClient(event_hooks=hooks))
gpt = openai.OpenAI(http_client=openai.DefaultHttpxClient(event_hooks=hooks))
said = [{"role": "user", "content": "Hello"}]
asked = {"model": "dear", "messages": said, "max_tokens": 200}
prompted = {"model": "dear", "input": "Hello", "max_output_tokens": 200}

counts = [claude.messages.create(**asked).usage.output_tokens]
with claude.messages.stream(**asked) as stream:
    counts.append(stream.get_final_message().usage.output_tokens)
counts.append(gpt.chat.completions.create(**asked).usage.completion_tokens)
chunks = gpt.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
counts.append(list(chunks)[-1].usage.completion_tokens)
counts.append(gpt.responses.create(**prompted).usage.output_tokens)
counts.append(list(gpt.responses.create(**prompted, stream=True))[-1].response.usage.output_tokens)

refusals = []
for call in claude.messages.create, gpt.chat.completions.create:
    while True:
        attempts.clear()
        try:
            call(**asked)
        except (anthropic.APIStatusError, openai.APIStatusError) as error:
            refusals.append([error.status_code, len(attempts), str(error)])
            break
print(json.dumps({"counts": counts, "refusals": refusals}))
