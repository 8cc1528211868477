-- What the macros are built on. These stand empty, and each query shadows them.
CREATE TEMP VIEW anchor AS
SELECT 0 AS _thread, 0 AS _call, 0 AS _turn, 0 AS _prompt, 0 AS _context, 0 AS _first_call, 0 AS _recaller LIMIT 0;
