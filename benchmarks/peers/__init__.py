"""The same work in other libraries. Each is imported only when it is asked for."""
