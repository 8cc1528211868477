-- version = 1
-- summary = "More than four mode switches in a session."
-- priority = 70
-- fresh_for = 5
-- due = ["mode"]
-- advice = "insight"
-- message = "The mode has changed {{ switches }} times in this session. {{ 'Staying in the' if mode == 'free' else 'The' }} free mode suits work that keeps moving between code, tests and docs."
-- instruction = "Stay in the free mode for work that mixes code, tests and docs."
-- params = { max_switches = 4 }

SELECT mode_switches AS switches, mode
FROM moment
WHERE mode_switches > $max_switches
    AND agent_id IS NULL;  -- the switches are the main agent's

-- Followed when the switches stop, but for one to the free mode.
SELECT 1
FROM next_tool_calls(10)
HAVING count(*) = 10 AND bool_and(mode_switches = hit.switches OR (mode_switches = hit.switches + 1 AND mode = 'free'));
