"""Column names that are known, and what an unknown one suggests. Case, spacing and width do not count."""

import re
from dataclasses import dataclass

from paircore.io.rows import PREFIX, name_key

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
OWN_CODES = PREFIX + "codes"
"""Where a file that `suggest` wrote has a row's codes."""
CODE_NAMES = (
    OWN_CODES, *KNOWN_NAMES["codes"], "IPC main", "IPC codes", "IPCs", "IPC分類號", "IPC - DWPI", "IPCR",
    "CPC主分类号", "main CPC", "CPC codes", "CPCs", "CPC - Current", "cooperative patent classification",
    "codes",
)
"""All of these are read for a patent's codes, in this order, so that the main code comes first."""
FAMILY_IDS = (
    "简单同族编号", "简单同族ID", "simple family ID", "simple family number", "DocDB同族ID",
    "DOCDB family ID", "同族编号", "同族ID", "同族号", "family ID", "family number", "patent family ID",
    "Questel unique family ID (FAN)", "DWPI accession number", "DWPI同族ID", "PatSnap同族编号",
    "PatSnap family ID", "INPADOC同族编号", "INPADOC同族ID", "INPADOC family ID", "扩展同族ID",
    "extended family ID",
)
FAMILY_MEMBERS = (
    "简单同族", "简单同族成员", "简单同族专利", "simple family", "simple family members", "DocDB同族", "同族",
    "同族专利", "同族成员", "patent family", "family members", "also published as", "DWPI family members",
    "DWPI同族", "PatSnap同族", "PatSnap family", "INPADOC同族", "INPADOC family", "INPADOC family members",
    "扩展同族", "extended family", "extended family members",
)
"""Both are best first: a simple family is one invention, and an extended one may hold several."""
# fmt: on

NOT_A_LABEL = re.compile(
    r".*(数量|次数|总数|件数|项数|页数|patentcount|citationcount|sequencecount|familysize)|hasfulltext"
)
"""The keys of the databases' counts and flags, which can look like a column of ticks for one label."""
LABEL_HINT = re.compile(
    r"分类|分類|类别|類別|类目|分支|标签|標籤|标引|标注|打标|归类|主题|领域|分野|赛道|意图|[大中小子]类|ラベル|분류"
    r"|カテゴリ|^タグ$|技術(区分|領域|テーマ)|technologiefeld|technikfeld|einordnung"
    r"|技术(方向|路线|类型|构成|点)|label|categor|kategor|class|klass|topic|theme|branch|segment|taxonom"
    r"|intent|sentiment|bucket|^(my|our|tech|user)?tags?$|^tech(nology|nical)?(area|field)?$|^(target|y|truth)$"
)
WEAK_HINT = re.compile(r"主题|领域|行业|产业|topic|theme|area|field|industr")
"""Databases, too, name their classifications so."""
MINE = re.compile(
    r"我的|我们|人工|手工|自定义|自建|最终|独自|自社|^(my|our|own|manual|custom(?!er)|final|gold|true|mine$|meine|unsere|eigene)"
)
"""Tells the user's own labels from other classifications."""
NOTES = re.compile(
    r"备注|注释|批注|理由|依据|意见$|備考|remark|^comments$|notes?$|reason|rationale|[ab][en]merkung|notiz"
)
BIBLIOGRAPHIC = re.compile(
    r"法律|状态|状況|事件$|有效性|国家|国别|国籍|地区|省份?$|省市|[城地]市$|区县|地址|受理局|语言|语种|来源|数据库|批次"
    r"|[人者员]$|[人者][(类型地国]|发明人|申请人|权利?人|代理|机构|单位$|作者|[日年月]$|日期|年份|年度|时间|期限|寿命"
    r"|同族|引证|引用|被引|优先权|链接|附图|诉讼|许可|转让|质押|复审|价值|评分|得分|星级|置信|[数量]$"
    r"|(专利|文献|申请|公开|文件|文档)(类型|类别|种类)|种类代码|출원인|발명자|대리인|상태|국가|일자|권리구분"
    r"|ステータス|ステージ|状態|(出願|発行|公開)国|国名|国コード|種別$|担当$|言語"
    r"|(rechts|verfahrens)stand|^land$|länder|sprache$|anmelder|inhaber|vertreter|bearbeiter|prüfer|datum$|jahr$"
    r"|schriftenart|dokument(en)?(art|typ)"
    r"|status|legal(state|event)|country|countries|jurisdiction|authority|office$|region$|^(city|state)$"
    r"|address|language|^lang$|(?<!re)source|database|^(split|fold|batch|set|subset)$|invent(or|eur)|erfinder|author|applicant"
    r"|assignee|owner|agent$|attorney|examiner|reviewer|annotator|label+er|analyst|publisher|affiliation"
    r"|journal|(?<!up)dated?$|^date|year|month$|time(stamp)?$|(created|updated)(at|by)$|famil(y|ies).|citation"
    r"|cited|citing|references|priorit|url$|link$|e?mail$|score|confidence|probabilit|rating$|(?<!ac|is)count$"
    r"|(patent|document|publication|application|record|ip)(type|kind|categor)|kindcode|^npl|filename|^(parent(id)?|上级|level)$"
)
"""Facts about a document or about its labelling, which are neither its text nor its label."""
DATABASE_CLASSES = re.compile(
    r"(?<![a-z])(ipc|cpc|upc|ecla|wos|fterm)|^(fi|loc)(分类)?$|fターム|(?<!技术)分类号|国民经济|洛迦诺"
    r"|技术功效\d级|新兴产业|战新|(应用领域|技术主题|学科)分类|dwpi|derwent|locarno|naics|wipo|nace(code)?$|テーマコード"
    r"|^(us|european|international|cooperative|national)(patent)?class"
    r"|manualcode|webofscience|researchareas|technologydomains|keywords|关键词"
)
"""Classifications that a database made."""
COUNT = re.compile(r"claim|page|figure|drawing|size|number|total|^n(um|o\.?of)|anzahl|权利要求|星|等级")
"""Over small numbers, such a name is that of a count or a grade."""
PREDICTION = re.compile(r"pseudo|predict|^pred|guess|runnerup|预测")
"""A model's output, which is a label only where the user says so."""
DATABASE_FLAG = re.compile(
    r"(是否为?|有无|is|has)?(已?授权|有效|失效|pct(申请)?|涉诉|标准必要专利|granted|inforce|alive"
    r"|litigated|licensed|openaccess|fulltext)(专利)?\??"
    r"|(是否|有无).*(诉讼|许可|转让|质押|复审|无效|同族|海外|优先权|公开|引用|缴费).*"
    r"|(is|has)(valid|active|expired|sep)\??"
)
QUESTION = re.compile(
    r"(是否|有无).+|.+(与否|[?？])|(?i:is|has)[ _A-Z].+"
    r"|(?i:checked|reviewed|verified|done|relevant|key patent|geprüft|erledigt)"
    r"|已(读|阅|核|审核?|核对|复核|标引)|(核心|重点|高价值)专利|相关|噪[声音]"
)
"""For the name itself. Beside other columns of marks, such a column is no label."""
RELEVANCE = re.compile(r"相关|噪[声音]|relevan")
OTHER_HEADING = re.compile(
    r"(法律|基本|基础|著录|专利|审核|复核|标引)(状态|信息|情况|项目?)|状态|审核|复核|备注"
    r"|(legal|review)?(status|info(rmation)?)|legal|review|flags|bibliographic.*"
)
"""A heading over columns that are no labels."""
TITLE_HINT = re.compile(
    r"标题|標題|题名|题目|篇名|(发明|专利|项目|论文)名|title|titel|titre|t[ií]tulo|headline"
)
ID_HINT = re.compile(r"(号|号码|號|번호|id|key|number|nummer|nr\.?|no\.?|ref\.?)(\(s\))?$")


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a known column name says: its role, and whether it is a translation."""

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


CODE_RANKS = {name_key(str(name)): rank for rank, name in enumerate(CODE_NAMES)}
FAMILY_RANKS = {
    name_key(name): (bool(re.search("INPADOC|PatSnap|扩展|extended", name)), rank)
    for rank, name in enumerate((*FAMILY_IDS, *FAMILY_MEMBERS))
}


def role_of(name: str) -> str | None:
    meaning = MEANINGS.get(name_key(name))
    return meaning.role if meaning else None
