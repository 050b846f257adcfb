"""Where and when faults land: plans, the injector, protocols and transports."""
