"""For gdb: reads [[address, symbol, offset]] in JSON, and prints [[address, "symbol[].field"]]."""

import json
import sys

import gdb


def path(kind: gdb.Type, offset: int) -> str:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof:
        return "[]" + path(kind.target(), offset % kind.target().sizeof)
    if kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            within = offset - (field.bitpos or 0) // 8
            if field.type and 0 <= within < field.type.sizeof:
                return (f".{field.name}" if field.name else "") + path(field.type, within)
    return ""


def describe(address: int, name: str, offset: int) -> str:
    try:
        statics = [symbol.value() for symbol in gdb.lookup_static_symbols(name)]
        for value in statics or [gdb.parse_and_eval(name)]:
            if int(value.address) == address - offset:
                return name + path(value.type, offset)
    except gdb.error:
        pass
    return name


print(json.dumps([[entry[0], describe(*entry)] for entry in json.load(sys.stdin)]))
