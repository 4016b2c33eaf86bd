"""What llama-swap writes into a stream's reasoning while it loads the model."""

import re

_RULE, _TITLE = "━━━━━", "llama-swap loading model"
_DONE = re.compile(r"Done! \((\d{1,9}(?:\.\d+)?)s\)")


class LoadingBanner:
    """A rule, a title, dots and remarks, the time taken, a rule and a blank line, each in a chunk of its own."""

    def __init__(self) -> None:
        self.timings: dict[str, float] = {}
        self._opening = ""
        self._has_title = self._is_closed = False

    def without(self, reasoning: str) -> str:
        """What is the model's own in the next piece. A rule waits for the title, since a model may draw one too."""
        if self._is_closed:
            return reasoning if reasoning.strip() else ""
        if not self._has_title:
            text, self._opening = self._opening + reasoning, ""
            if text.strip() == _RULE:
                self._opening = text
                return ""
            if not text.startswith(_RULE) or not text.removeprefix(_RULE).lstrip().startswith(_TITLE):
                return text
            self._has_title, reasoning = True, text.removeprefix(_RULE)
        if done := _DONE.search(reasoning):
            self.timings = {"load_ms": round(float(done[1]) * 1000, 3)}
        self._is_closed = _RULE in reasoning
        return ""
