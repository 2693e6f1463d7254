"""Runtime support: kernel compilation, parallel execution, logging and resource limits."""
