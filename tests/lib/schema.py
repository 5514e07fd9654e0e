#!/usr/bin/python3
"""Validates each line of standard input against doc/report.schema.json.

The schema lets later releases add members. Here a member that it does not describe is an error.
"""
import json
import pathlib
import sys

import jsonschema


def closed(schema):
    return {**schema, "additionalProperties": False} if "properties" in schema else schema


def main():
    path = pathlib.Path(__file__).parents[2] / "doc" / "report.schema.json"
    schema = json.loads(path.read_text(), object_hook=closed)
    jsonschema.Draft202012Validator.check_schema(schema)
    lines = sys.stdin.buffer.read().decode("utf-8").splitlines()
    for line in lines:
        jsonschema.Draft202012Validator(schema).validate(json.loads(line))
    print(len(lines), "valid")
    return not lines


if __name__ == "__main__":
    sys.exit(main())
