"""TDA and DTDA, trained by A2C: top-down attention with a fixed or a chosen number of heads."""
