"""`schema`."""

import json


def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from benchkit.spec.schema import Spec

    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}, indent=1))
