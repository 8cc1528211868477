-- Some sessions' events as the journals hold them, in the order of their arrival.
SELECT json_object(
    'event_id', event_id,
    'session_id', session_id,
    'agent_id', agent_id,
    'event_name', event_name,
    'received_at', strftime(received_at, '%Y-%m-%dT%H:%M:%S.%fZ'),
    'host', host,
    'origin', origin,
    'payload', payload
)
FROM hook_events
WHERE session_id IN (SELECT unnest($1::VARCHAR[]))
ORDER BY rowid;
