"""From settings to a study: inputs, network and states, each checked."""
