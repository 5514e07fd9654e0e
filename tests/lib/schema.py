#!/usr/bin/python3
"""Validates each line of standard input against doc/NAME.schema.json.

Usage: schema.py [NAME]. The default is "report".

The schema lets later releases add members. Here a member that it does not describe is an error.
"""
import json
import pathlib
import sys

import jsonschema


def closed(schema):
    return {**schema, "additionalProperties": False} if "properties" in schema else schema


def main():
    schemas = {
        path.name: json.loads(path.read_text(), object_hook=closed)
        for path in (pathlib.Path(__file__).parents[2] / "doc").glob("*.schema.json")
    }
    schema = schemas[(sys.argv[1:] or ["report"])[0] + ".schema.json"]
    resolver = jsonschema.RefResolver("", schema, store=schemas)
    jsonschema.Draft202012Validator.check_schema(schema)
    lines = sys.stdin.buffer.read().decode("utf-8").splitlines()
    for line in lines:
        jsonschema.Draft202012Validator(schema, resolver=resolver).validate(json.loads(line))
    print(len(lines), "valid")
    return not lines


if __name__ == "__main__":
    sys.exit(main())
