"""Wording that tells the reader that something is not certain. English only."""

import re

from proxy.analysis.text.regex import Regex

HEDGE = Regex(
    r"\b(?:i(?:['’]d| would)? (?:think|believe|guess|suspect|recall|assume|reckon|estimate)|i(?:['’]d| would) say"
    r"|i(?:['’]m| am) (?:guessing|assuming|(?:fairly|pretty) sure)|i (?:may|might|could) be (?:wrong|mistaken)"
    r"|probably|possibly|perhaps|maybe|presumably|(?<!more )(?<!less )(?<!as )likely"
    r"|(?:not|cannot|\w{2,6}n['’]t) (?:\w{1,12} |100% )?(?:sure|certain)|unsure|uncertain|unverified"
    r"|(?:cannot|can['’]t|could ?n['’o]t|have ?n['’o]t) (?:verif(?:y|ied)|confirm(?:ed)?|check(?:ed)?)"
    r"|if i (?:recall|remember)|if memory serves|iirc|afaik|as far as i (?:know|can tell|recall|remember)"
    r"|to (?:the best of )?my knowledge|off the top of my head|don['’]t quote me"
    r"|(?:might|may|could) (?:be|have|cost|take)|(?:my|a) (?:best |rough )?guess|rough estimate|from memory)\b",
    re.IGNORECASE,
)
