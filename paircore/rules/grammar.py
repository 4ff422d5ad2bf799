"""How rules are written: the operators and fields of the patent databases."""

import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from paircore.rules.tree import Scope

if TYPE_CHECKING:
    from lark import Lark

UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
"""Thai, kana, Han and Hangul, where a term may start or end at any character."""
SEPARATORS = ";,、|"

_FIELD_NAMES: dict[Scope, str] = {
    "title": "TI TTL TITLE TIO TICN 标题 名称 题名 发明名称 专利名称",
    "abstract": "AB ABS ABST ABSTRACT ABO ABCN 摘要",
    # Few exports have claims or descriptions, so the rest of the text stands in for them.
    "text": "TIAB TA TAC TACD TIABC TIABO TS ALL TEXT FULL KW CL CLM CLMS CLAIM CLAIMS DESC DES "
    "标题摘要 全文 关键词 权利要求 说明书",
    "assignee": "PA AN ANC ANCS AP ALLAN ASSIGNEE APPLICANT 申请人 专利权人",
    "code": "IPC CPC IC IPCR IPCCPC 分类号 IPC分类号 CPC分类号",
    "main code": "MIPC MCPC IPCM IPCMAIN 主分类号 IPC主分类号",
}
FIELDS = {name: scope for scope, names in _FIELD_NAMES.items() for name in names.split()}

_IN_WORD = rf'[^\s()"=:{SEPARATORS}{UNSPACED}]'
_NEAR_WORD = r"\$?(?:NEAR|ADJ)(?:\/?\d+)?|(?:W|N|PRE)\/\d+|\$(?:W|PRE)\d+"
OPERATOR = rf'(?<!{_IN_WORD})(?:AND|OR|NOT|ANDNOT|{_NEAR_WORD})(?!{_IN_WORD})|\(\d+[NW]\)(?= *[\w("])'
"""One that no keyword has by chance, as `tungsten (W)` and `LED (3W)` have."""

_GRAMMAR = rf"""
    items: _SEPARATOR? any (_SEPARATOR any)* _SEPARATOR?
    ?any: all (_OR all)*
    ?all: unary (_AND unary | negated)*
    ?unary: negated | near
    negated: _NOT unary
    ?near: atom (NEAR atom)*
    ?atom: words | PHRASE | field | _OPEN items _CLOSE
    field: FIELD atom
    words: WORD+

    NEAR.4: /(?:{_NEAR_WORD})(?!{_IN_WORD})|\(\d*[NW]\)/i
    _AND.3: /AND(?!{_IN_WORD})/i
    _OR.3: /OR(?!{_IN_WORD})/i
    _NOT.3: /(?:AND)?NOT(?!{_IN_WORD})/i
    FIELD.2: /(?:[A-Z][A-Z_\/-]{{0,20}}|(?:[IC]PC)?[{UNSPACED}]{{1,8}}) ?[=:]/i
    PHRASE.1: /"[^"]*"|'[^'"]{{0,200}}'(?!\w)/
    WORD: /{_IN_WORD}+|[{UNSPACED}]+/
    _OPEN: "("
    _CLOSE: ")"
    _SEPARATOR: /[{SEPARATORS}][\s{SEPARATORS}]*/
    %ignore /\s+/
"""
_PLAIN_SIGNS = str.maketrans("“”„「」『』«»‘’[]【】{}。", '"' * 9 + "''" + "()" * 3 + ";", "\u200b\ufeff")


def plain_signs(text: str) -> str:
    """With full-width letters and every kind of bracket and quotation mark as in ASCII."""
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS)


@cache
def lalr_parser() -> "Lark":
    # Only a model that has rules pays for the import.
    from lark import Lark

    return Lark(_GRAMMAR, start="items", parser="lalr", lexer="basic")
