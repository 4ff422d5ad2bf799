"""Every column name that is known. Names match regardless of case, spacing and full-width forms."""

import re
from dataclasses import dataclass

from paircore.files.rows import PREFIX, name_key

TEXT_ROLES = ("title", "assignee", "abstract", "text")
ID_ROLES = ("id", "application", "publication")

# fmt: off
DATABASE_TEXTS = {
    "title": (
        "article title", "application title", "document title", "title (original)", "DWPI title",
        "title DWPI", "発明の名称", "発明の名称(原文)", "발명의명칭", "專利名稱", "標題", "题名", "篇名",
        "TI",
    ),
    "abstract": (
        "application abstract", "patent abstract", "abstract (original)", "DWPI abstract", "abstract DWPI",
        "要約", "요약", "AB",
    ),
}
"""Like a database's names for the assignee, these are not read for a model that learnt no such field."""

TAGS = ("pn", "ti", "ab", "ae", "ip", "ut")
"""The keys of Derwent's and Web of Science's field tags. One alone could mean anything."""

KNOWN_NAMES: dict[str, tuple[str | tuple[str, ...], ...]] = {
    "id": (("id", "编号"),),
    "application": (("application number", "申请号"), "出願番号", "출원번호", "申請號"),
    "publication": (
        "display key", "publication number", "公开(公告)号", "公开号", "公告号", "授权公告号",
        "patent number", "专利号", "basic patent number", "Questel unique family ID (FAN)",
        "publication numbers", "文献番号", "公開(公告)號", "pgpub_id", "patent_id", "UT (Unique WOS ID)",
        "PN", "UT",
    ),
    "label": (("label", "labels", "label_id", "label_ids", "category", "class", "分类", "类别", "标签"),),
    "codes": (
        "IPC主分类号", "主分类号", "IPC主分类", "main IPC", "IPC分类号", "分类号", "IPC",
        "IPC classifications", "IPCR classifications", "CPC分类号", "CPC", "CPC classifications",
        "IPC - International classification", "international classification", "IPC - Current", "IPC분류",
        "CPC - Cooperative classification", "CPC분류", "FI", "IP",
    ),
    "title": (
        ("title", "标题", "名称", "发明名称", "专利名称"), "invention title", "patent title",
        *DATABASE_TEXTS["title"],
    ),
    "assignee": (
        "[标]当前申请(专利权)人", "当前申请(专利权)人", "当前权利人", "当前专利权人",
        "standardized current assignee", "current assignee", "current assignees",
        ("assignee", "assignees", "专利权人"), ("applicant", "applicants", "申请人"),
        "申请(专利权)人", "assignee(s)", "applicant(s)",
        "[标]原始申请(专利权)人", "原始申请(专利权)人", "standardized original assignee", "original assignee",
        "standardized assignee", "assignee standardized", "assignee/applicant", "出願人/権利者", "出願人",
        "출원인", "申請人", "AE",
    ),
    "abstract": (("abstract", "摘要"), *DATABASE_TEXTS["abstract"]),
    "text": (("text", "content", "sentence", "文本", "内容", "正文", "句子"),),
}
"""By role, best first. The names in a tuple are equally good."""

PLAIN_ASSIGNEES = ("assignee", "assignees", "专利权人", "applicant", "applicants", "申请人")
"""A database's other names for them are read only for a model that has learnt from assignees."""

_TRANSLATIONS: dict[str | None, tuple[str, ...]] = {
    "zh": (
        "{}(译)(简体中文)", "{}(译)(中文)", "{}(简体中文)", "{}(中文)", "中文{}", "{}(Chinese)", "{}(zh)",
        "{}(translated)(Chinese)", "{}(translated)(Simplified Chinese)", "{}(translated)(简体中文)",
        "{}_zh", "{}_cn",
    ),
    "en": (
        "{}(译)(English)", "{}(译)(英文)", "{}(英文)", "英文{}", "{}(English)", "{}(en)",
        "{}(translated)(English)", "{}_en",
    ),
    None: ("{}(译)", "{}(翻译)", "{}(translated)"),
}
"""How the name of a text column says that it is a translation, and into what."""

EXPORT_NAMES = (
    "display key", "lens id", "earliest priority", "主分类号", "IPC主分类号", "申请(专利权)人",
    "[标]当前申请(专利权)人", "当前申请(专利权)人", "[标]原始申请(专利权)人", "原始申请(专利权)人",
    "标题(译)(简体中文)", "标题(译)(English)", "公开(公告)号", "公開(公告)號", "当前权利人", "国民经济分类",
    "basic patent number", "DWPI title", "title DWPI", "Questel unique family ID (FAN)",
    "international classification", "文献番号", "발명의명칭", "pgpub_id", "UT (Unique WOS ID)",
)
"""Any of these shows a file to come from a database, as does a publication number beside codes."""
# fmt: on

NOT_A_LABEL = re.compile(
    r".*(数量|次数|总数|件数|项数|页数|patentcount|citationcount|sequencecount|familysize)|hasfulltext"
)
"""The keys of the databases' counts and flags, which can look like a column of ticks for one label."""

GUESS, NAMES, RUNNER_UP = f"{PREFIX}labels", f"{PREFIX}names", f"{PREFIX}runner_up"
CORRECTION = f"{PREFIX}correction"


@dataclass(frozen=True, slots=True)
class Meaning:
    role: str
    rank: int
    """Lower is better."""
    is_translation: bool = False
    language: str | None = None


def _meanings() -> dict[str, Meaning]:
    meanings = {}
    for role, ranks in KNOWN_NAMES.items():
        for rank, names in enumerate(ranks):
            for name in [names] if isinstance(names, str) else names:
                meanings[name_key(name)] = Meaning(role, rank)
                is_translated = role in TEXT_ROLES and name_key(name) not in TAGS
                for language, forms in _TRANSLATIONS.items() if is_translated else ():
                    translation = Meaning(role, rank, True, language)
                    meanings |= {name_key(form.format(name)): translation for form in forms}
    return meanings


MEANINGS = _meanings()
"""By the key of a name."""
