"""Kibitzer as a hook of the Claude Agent SDK."""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher

from kibitzer.api import Coach


async def main() -> None:
    coach = Coach()
    events = ("PostToolUse", "PostToolUseFailure", "UserPromptSubmit")
    hooks = {event: [HookMatcher(hooks=[coach.hook])] for event in events}
    async with ClaudeSDKClient(ClaudeAgentOptions(hooks=hooks, allowed_tools=["Read", "Edit"])) as agent:
        await agent.query("Fix the bug")
        async for message in agent.receive_response():
            print(message)


asyncio.run(main())
