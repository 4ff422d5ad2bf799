"""Cells that say nothing: symbols, numbers, and what people and programs write for a missing text."""

import re

# Only a list can tell 测试 from 飞机: both are short, and both are common words in patents.
_ENGLISH = """
    n/?a nan nat nil null none undefined unknown untitled missing empty blank unavailable available provided
    found applicable tbd tba todo test testing dummy placeholder abstract title text summary
"""
_CHINESE = """
    无 暂无 没有 未知 不详 未提供 不适用 缺失 空白 待定 待补充 同上 略 测试 标题 摘要 名称 内容 文本
"""
_NOTHING = re.compile(
    rf"""(?:
        [a-z]{{0,4}}\d{{4,}}+[a-z]?  # A publication number.
        | \#[a-z/0]++[!?]  # A spreadsheet's error.
        | [\W\d_]
        | (?:no|not|without)\ (?:data|information|description|english|(?=[a-z]))
        | (?:{"|".join(_ENGLISH.split())})(?![a-z])
        | is\ (?=not|un)
        | (?:{"|".join(_CHINESE.split())})(?:数据|信息)?
        | lorem\ ipsum.*
        | ([^\W\d_])\1{{2,}}+
        | [a-z](?![a-z])
    )*+""",
    re.VERBOSE | re.DOTALL,
)
_REPEATED = re.compile(r"(.{1,60}?)\1{2,}(.{0,60})", re.DOTALL)


def is_placeholder(text: str) -> bool:
    """`text` is in lower case and simplified characters."""
    return _NOTHING.fullmatch(text) is not None


def is_repetition(text: str) -> bool:
    """Whether it is a few words three times or more, and nothing else. It may be cut short."""
    if text.count(text[:2]) < 3:
        return False
    found = _REPEATED.fullmatch(f"{text} " if " " in text else text)
    return found is not None and found[1].startswith(found[2].rstrip())
