"""Which of a request's settings are stored. Any text may be a credential, so text is kept only under a known name."""

import re
from typing import Any

from proxy.records import Json
from proxy.wire.redact import DEEPEST, NOT_STORED, scrub

BUDGET_FIELDS = ("thinking_budget_tokens", "reasoning_budget_tokens", "thinking_token_budget")
# These force the reply into a format.
FORMAT_FIELDS = ("grammar", "json_schema", "response_format")
# In any API's spelling, and at any depth. All that is below one of them is kept too.
_NAMES = """
    model stop stop_sequences samplers dry_sequence_breakers logit_bias lora preserved_tokens bos_token eos_token
    grammar grammar_triggers json_schema response_format format text output_config output_format structured_outputs
    guided_json guided_regex guided_choice guided_grammar response_mime_type response_schema response_json_schema
    response_modalities modalities type $ref
    tool_choice tool_config function_call functions
    reasoning reasoning_effort reasoning_format reasoning_budget_message think thinking thinking_config verbosity
    chat_template chat_template_kwargs template generation_prompt
    include response_fields truncation keep_alive service_tier safety_settings context_management provider transforms
    previous_response_id conversation cached_content prompt_cache_key prompt_cache_retention draft_model
"""
_KEPT = frozenset(_NAMES.replace("_", "").split())
# A number may be written as text, and is no key unless it is long.
_PLAIN = re.compile(r"-?\d{1,5}(?:\.\d+)?|true|false|")


def stored_settings(settings: Json) -> Json:
    """Numbers and switches are always kept."""
    return dict(_known_text(scrub(settings), 0))


def _known_text(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) else NOT_STORED
    if depth > DEEPEST or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        return [_known_text(item, depth + 1) for item in value]
    return {
        name: item if name.lower().replace("_", "") in _KEPT else _known_text(item, depth + 1)
        for name, item in value.items()
    }
