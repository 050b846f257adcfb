"""Tools and handoffs that are seen only in a model's traffic: asked for in one reply, and answered in a request."""
