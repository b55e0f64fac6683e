"""Keeps a schema to the keywords that Gemini documents."""

import json
from typing import Any

from pydantic_ai.profiles.google import GoogleJsonSchemaTransformer

_UNSUPPORTED = ("default", "minLength", "maxLength", "pattern", "uniqueItems", "multipleOf")


class GeminiSchema(GoogleJsonSchemaTransformer):
    """Moves the limits that Gemini does not support into the description.

    The model reads them there, and Pydantic still enforces them.
    """

    def transform(self, schema: dict[str, Any]) -> dict[str, Any]:
        schema = super().transform(schema)
        limits = {key: schema.pop(key) for key in _UNSUPPORTED if key in schema}
        said = [f"({key}: {json.dumps(value)})" for key, value in limits.items() if value not in (None, "")]
        if said and "$ref" not in schema:
            schema["description"] = " ".join([schema.get("description", ""), *said]).strip()
        return schema
