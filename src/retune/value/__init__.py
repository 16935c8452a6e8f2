"""DER and DrQ(ε): one implementation, which the config switches between them."""
