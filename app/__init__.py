"""The service, the registry and the command line."""
