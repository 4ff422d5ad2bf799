"""What an unknown column name suggests. Each pattern is for the key of a name, unless it says otherwise."""

import re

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
