"""The ratchet: from advice that keeps being needed to a line of instructions or a host setting."""
