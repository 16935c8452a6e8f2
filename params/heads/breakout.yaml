# DTDA (4H) in Breakout, for 5 million steps. Raising `iterations` goes on from its last checkpoint; the paper has 70.
notebook: train_attention_agent
fixed: {agent: dtda, heads: 4, game: Breakout, seed: 0, iterations: 21}
