"""The registered hook, but it waits for its answer however busy the machine is."""

import sys

sys.path[0] += "/../kibitzer/hook"
import client

client.WAIT_SECONDS = 30
__import__("entry")
