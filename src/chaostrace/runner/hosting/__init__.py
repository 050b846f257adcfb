"""The servers that surround a user's stack while it is tested."""
