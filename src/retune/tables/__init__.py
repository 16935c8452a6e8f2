"""The words and the tables of each analysis, and the formats that they are written in."""
