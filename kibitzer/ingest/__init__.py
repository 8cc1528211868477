"""Into the store: from journals, and from the hosts' transcripts."""
