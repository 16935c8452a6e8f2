"""DER and DrQ(ε), the value-based agents of the consistency paper."""
