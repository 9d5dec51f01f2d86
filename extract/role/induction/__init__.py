"""The search for a short list of rules that gives words the roles they are known to have."""
