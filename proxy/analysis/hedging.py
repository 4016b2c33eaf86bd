"""Wording that tells the reader that something is not certain. English only."""

import re

HEDGE = re.compile(
    r"\b(?:i (?:think|believe|guess|suspect|recall|assume)|probably|possibly|perhaps|maybe|presumably|likely"
    r"|(?:not|n't) (?:\w+ )?(?:sure|certain)|unsure|uncertain|if i (?:recall|remember)|as far as i know"
    r"|(?:might|may|could) (?:be|have)|my (?:best )?guess|from memory)\b",
    re.IGNORECASE,
)
