"""The only code that knows a particular task."""
